"""LLVM vectors with Python operators, so that code generators read as arithmetic."""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core.cgutils import get_or_insert_function

# The same on every processor, so that a seed means the same runs everywhere.
# LLVM splits a vector over as many registers as it takes.
WIDTH = 16

F64, F32 = ir.DoubleType(), ir.FloatType()
I64, I32, I1 = ir.IntType(64), ir.IntType(32), ir.IntType(1)


def vector_of(element: Any, width: int = WIDTH) -> Any:
    return ir.VectorType(element, width)


@dataclass(frozen=True, eq=False)
class Vector:
    """A vector of floats, integers or booleans. Each operation emits its instruction."""

    builder: Any
    value: Any

    @classmethod
    def splat(cls, builder: Any, scalar: Any, width: int = WIDTH) -> "Vector":
        blank = vector_of(scalar.type, width)(ir.Undefined)
        first = builder.insert_element(blank, scalar, I32(0))
        return cls(builder, first).shuffle([0] * width)

    @property
    def element(self) -> Any:
        return self.value.type.element

    @property
    def width(self) -> int:
        return int(self.value.type.count)

    @property
    def is_float(self) -> bool:
        return self.element in (F64, F32)

    def like(self, other: "Vector | float") -> "Vector":
        if isinstance(other, Vector):
            return other
        return Vector(self.builder, self.value.type([other] * self.width))

    def _emit(self, instruction: str, *operands: Any, **options: Any) -> "Vector":
        return Vector(self.builder, getattr(self.builder, instruction)(*operands, **options))

    def _binary(self, instruction: str, other: "Vector | float") -> "Vector":
        if self.is_float:
            # Fusing multiply and add is the only liberty: NaN and infinity keep their meaning.
            return self._emit(
                "f" + instruction, self.value, self.like(other).value, flags=["contract"]
            )
        return self._emit(instruction, self.value, self.like(other).value)

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._binary("add", other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._binary("sub", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._binary("mul", other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._binary("div", other)

    def __and__(self, other: "Vector | int") -> "Vector":
        return self._binary("and_", other)

    def __or__(self, other: "Vector | int") -> "Vector":
        return self._binary("or_", other)

    def __xor__(self, other: "Vector | int") -> "Vector":
        return self._binary("xor", other)

    def __lshift__(self, bits: int) -> "Vector":
        return self._binary("shl", bits)

    def __rshift__(self, bits: int) -> "Vector":
        return self._binary("lshr", bits)

    def __neg__(self) -> "Vector":
        return self._emit("fneg", self.value)

    def __abs__(self) -> "Vector":
        return self.call("fabs")

    def __getitem__(self, index: Any) -> Any:
        return self.builder.extract_element(self.value, I32(index) if type(index) is int else index)

    def compare(self, relation: str, other: "Vector | float") -> "Vector":
        floating = "fcmp_unordered" if relation == "!=" else "fcmp_ordered"
        instruction = floating if self.is_float else "icmp_signed"
        return self._emit(instruction, relation, self.value, self.like(other).value)

    def select(self, chosen: "Vector", otherwise: "Vector | float") -> "Vector":
        return self._emit("select", self.value, chosen.value, chosen.like(otherwise).value)

    def maximum(self, other: "Vector | float") -> "Vector":
        """As Python's `max`: `self`, unless `other` is greater."""
        return self.compare("<", other).select(self.like(other), self)

    def minimum(self, other: "Vector | float") -> "Vector":
        return self.compare(">", other).select(self.like(other), self)

    def convert(self, instruction: str, element: Any) -> "Vector":
        return self._emit(instruction, self.value, vector_of(element, self.width))

    def shuffle(self, indices: list[int]) -> "Vector":
        return self._emit(
            "shuffle_vector", self.value, self.value, vector_of(I32, len(indices))(indices)
        )

    def join(self, other: "Vector") -> "Vector":
        """This vector and then the other, which must be no longer."""
        padded = other.shuffle([min(lane, other.width - 1) for lane in range(self.width)])
        lanes = list(range(self.width + other.width))
        return self._emit(
            "shuffle_vector", self.value, padded.value, vector_of(I32, len(lanes))(lanes)
        )

    def call(self, intrinsic: str, *others: "Vector") -> "Vector":
        operands = [self.value, *(other.value for other in others)]
        kind = ir.FunctionType(self.value.type, [operand.type for operand in operands])
        name = f"llvm.{intrinsic}.v{self.width}{self.element.intrinsic_name}"
        return self._emit("call", get_or_insert_function(self.builder.module, kind, name), operands)

    def polynomial(self, coefficients: list[float]) -> "Vector":
        """Horner's rule, lowest power first."""
        total = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total * self + coefficient
        return total

    def fold(self, combine: Any, down_to: int = 1) -> "Vector":
        """Combine the two halves, again and again."""
        if self.width == down_to:
            return self
        lanes = list(range(self.width))
        half = self.width // 2
        halves: Vector = combine(self.shuffle(lanes[:half]), self.shuffle(lanes[half:]))
        return halves.fold(combine, down_to)


@dataclass(frozen=True, eq=False)
class ComplexVector:
    """Real and imaginary parts in separate vectors. The other operand may be real."""

    real: Vector
    imag: Vector

    def conjugate(self) -> "ComplexVector":
        return ComplexVector(self.real, -self.imag)

    def abs2(self) -> Vector:
        return self.real * self.real + self.imag * self.imag

    def __abs__(self) -> Vector:
        return self.abs2().call("sqrt")

    def __neg__(self) -> "ComplexVector":
        return ComplexVector(-self.real, -self.imag)

    def __add__(self, other: "ComplexVector | Vector") -> "ComplexVector":
        if isinstance(other, Vector):
            return ComplexVector(self.real + other, self.imag)
        return ComplexVector(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "ComplexVector | Vector") -> "ComplexVector":
        return self + -other

    def __mul__(self, other: "ComplexVector | Vector") -> "ComplexVector":
        if isinstance(other, Vector):
            return ComplexVector(self.real * other, self.imag * other)
        return ComplexVector(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def __truediv__(self, other: "ComplexVector | Vector") -> "ComplexVector":
        if isinstance(other, Vector):
            return self * (other.like(1.0) / other)
        return self * other.conjugate() / other.abs2()
