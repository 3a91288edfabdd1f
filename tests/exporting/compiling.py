"""Builds exported C with the system's compiler, and runs it under the sanitizers."""

import re
import subprocess
from pathlib import Path

import numpy as np

import adaptlab as al

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
DTYPES = {
    **{"float": "f", "double": "d", "float _Complex": "F", "double _Complex": "D"},
    **{"int16_t": "i2", "int32_t": "i4"},
}


def cc(*arguments, then_run=False):
    """The last argument is the program. If it is run, return its exit status."""
    done = subprocess.run(
        ["cc", "-pipe", *STRICT, *arguments, "-lm"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return subprocess.run([arguments[-1]], capture_output=True).returncode if then_run else None


class Compiled:
    """An exported filter in a process of its own, with the methods of its C interface."""

    def __init__(self, filter, folder, optimize="-O0", **options):
        self.exported = al.export(filter, folder / "f", **options)
        header = self.exported.header.read_text("utf-8")
        sample = re.search(r"const ([\w ]+) \*reference", header)[1]
        self.dtype = np.dtype(DTYPES[sample])
        self._weight_type = DTYPES[re.search(r"const ([\w ]+) \*f_weights", header)[1]]
        self._sizes = {name: int(n) for name, n in re.findall(r"#define F_(\w+) (\d+)", header)}
        defines = [f"-DSAMPLE={sample}", *["-DBLIND"] * ("f_process_blind" in header)]
        defines += ["-Wdouble-promotion"] * (not re.search(r"\bdouble\b", header))
        harness, program = Path(__file__).with_name("harness.c"), folder / "harness"
        cc(
            optimize,
            *SANITIZED,
            *defines,
            f"-I{folder}",
            harness,
            self.exported.source,
            "-o",
            program,
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        no_heap = {"ASAN_OPTIONS": "detect_leaks=0"}  # So there is nothing to look for.
        self._process = subprocess.Popen([program], **pipes, env=no_heap)
        self.status = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    def _call(self, function, a=(), b=(), weights=0):
        a, b = np.asarray(a, self.dtype), np.asarray(b, self.dtype)
        request = np.array([ord(function), len(a), a.size, b.size], np.intc)
        self._process.stdin.write(request.tobytes() + a.tobytes() + b.tobytes())
        self._process.stdin.flush()
        result = np.empty(weights, self._weight_type) if weights else np.empty(b.shape, b.dtype)
        result.flat = np.frombuffer(self._process.stdout.read(result.nbytes), result.dtype)
        (self.status,) = np.frombuffer(self._process.stdout.read(4), np.intc)
        return result

    def init(self):
        self._call("i")

    def process(self, reference, desired, cuts=()):
        blocks = zip(np.split(reference, cuts), np.split(desired, cuts), strict=True)
        return np.concatenate([self._call("p", *block) for block in blocks])

    def process_blind(self, reference):
        return self._call("b", reference, np.zeros((len(reference), self._sizes["OUTPUTS"])))

    def output(self, reference):
        return self._call("o", np.atleast_1d(reference), np.zeros(self._sizes["EMITTED"]))

    def learn(self, error):
        self._call("l", np.atleast_1d(error))

    @property
    def weights(self):
        return self._call("w", weights=self._sizes["WEIGHTS"])

    @property
    def size(self):
        self._call("s")
        return self.status
