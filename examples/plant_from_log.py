"""From an oven's log to its model, and from the model to a PI controller that is tried on it."""

import numpy as np
from scipy.signal import lfilter

import adaptlab as al
from adaptlab import files

# A made-up log, one row a second: the oven starts from cold, and its sensor lags the heater.
rng = np.random.default_rng(0)
denominator = np.poly(np.exp(-1 / np.array([120, 15])))
numerator = np.r_[np.zeros(6), 1.8 * denominator.sum()]
power = np.repeat(rng.uniform(0, 100, 30), 40)
temperature = 20 + lfilter(numerator, denominator, power) + rng.normal(0, 0.1, len(power))
table = np.c_[np.arange(len(power)), power, temperature]
np.savetxt("oven.csv", table, "%.2f", ",", header="Time (s),Power,Temperature", comments="")

# The time column gives the rate. It could hold dates instead.
heater, sensor = files.read_signal("oven.csv:power"), files.read_signal("oven.csv:temperature")
model = al.identify(heater.samples, sensor.samples, rate=heater.rate)
print(model)
if not model.holds:
    raise SystemExit(model.verdict)

# The integral cancels the slowest pole. All that lags besides counts as dead time.
interval = 1 / heater.rate  # Time constants are in seconds, and lags in samples.
slowest, *others = model.time_constants
proportional = slowest / (model.gain * 2 * (model.first_lag * interval + sum(others)))
controller = proportional * np.array([1 + interval / slowest, -1])

forward = np.convolve(controller, numerator)
loop = np.polynomial.polynomial.polyadd(np.convolve([1, -1], denominator), forward)
response = lfilter(forward, loop, np.ones(600))
print(f"PI controller: {proportional:.2f} % per degree, integral time {slowest:.0f} s")
print(f"On the true oven it overshoots by {response.max() - 1:.0%}")
