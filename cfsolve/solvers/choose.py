"""Chooses the backend for a question. Importing this loads numba and every reader of models."""

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.lowering.derived_outputs import DerivedOutputs
from cfsolve.models.judge import Judge
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.costs import Costs
from cfsolve.solvers.backend import Backend
from cfsolve.solvers.exact.backend import ExactBackend, ExactModels


class Solvers:
    """Reads the models once, or keeps the reason why they cannot be read."""

    def __init__(self, model_set: ModelSet, costs: Costs, columnwise: bool = False) -> None:
        self.exact: ExactModels | None = None
        self._refusal = ""
        self._model_set, self._costs, self._columnwise = model_set, costs, columnwise
        self._for_numbers: Solvers | None = None
        predictors, schema, layout = model_set.predictors, model_set.schema, model_set.layout
        outputs = DerivedOutputs(predictors, schema, layout) if schema.derived else None
        try:
            model_set.require_readable()
            self.exact = ExactModels(predictors, layout, costs, columnwise, outputs)
        except UnsupportedModelError as error:
            self._refusal = str(error)

    def vouched(self, backend: Backend) -> tuple[str, ...]:
        """Name the steps for which this backend's proofs take the user's word."""
        return backend.models.vouched if isinstance(backend, ExactBackend) else ()

    def reader(self) -> Backend:
        """Return the exact backend whatever the target, unless the models cannot be read."""
        if self.exact is None:
            return black_box_backend()
        return ExactBackend(self.exact, "search", black_box_backend, may_fall_back=True)

    def choose(self, name: str, judge: Judge) -> tuple[Backend, str | None]:
        """Return the backend to use, and why "auto" fell back, if it did."""
        if (model_set := self._model_set.for_target(judge.target)) is not self._model_set:
            self._for_numbers = self._for_numbers or Solvers(model_set, self._costs, self._columnwise)
            return self._for_numbers.choose(name, judge)
        refusal = self._refusal
        if self.exact is not None and name != "genetic":
            try:
                self.exact.check_target(judge)
                prover = "cpsat" if name == "cpsat" else "search"
                return ExactBackend(self.exact, prover, black_box_backend, may_fall_back=name == "auto"), None
            except UnsupportedModelError as error:
                refusal = str(error)
        if name in ("exact", "cpsat"):
            raise UnsupportedModelError(
                f"backend={name!r} cannot prove anything here, because {refusal}. "
                "Use backend='auto' to search the model as a black box."
            )
        return black_box_backend(), refusal if name == "auto" else None


def black_box_backend() -> Backend:
    from cfsolve.solvers.blackbox.backend import GeneticBackend

    return GeneticBackend()
