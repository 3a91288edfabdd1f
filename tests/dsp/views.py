from adaptlab.dsp import whitening


def own_view(signal, order=whitening.ORDER):
    """Whitened by the signal's own spectrum, without its flat stretches and outliers."""
    usable = whitening.with_a_past(~whitening.flat(signal), order)
    whitener = whitening.robust_whitener(signal, usable, order)
    white = whitening.whitened(signal, whitener)
    wild = usable & (abs(white) > whitening.OUTLIER * whitening.usual_size(white[usable]))
    return whitening.View(whitener, usable & ~whitening.widened(wild, order // 4, order))
