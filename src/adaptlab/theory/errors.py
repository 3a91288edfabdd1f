"""The refusal to guess."""


class NoTheory(ValueError):
    """No formula covers this filter and scenario. The message names the sampled estimate.

    Attributes
    ----------
    reason : str
        What the formulas lack.
    instead : str
        The function that samples the answer.

    Examples
    --------
    >>> try:
    ...     al.theory.learning_curve(al.GNGD(2), al.Scenario(al.White(), [1.0]))
    ... except al.theory.NoTheory as refusal:
    ...     print(refusal.instead)
    adaptlab.learning_curve
    """

    def __init__(self, reason: str, instead: str = "adaptlab.learning_curve") -> None:
        super().__init__(reason, instead)
        self.reason = reason
        self.instead = instead

    def __str__(self) -> str:
        return f"{self.reason}; for a sampled estimate use {self.instead}"
