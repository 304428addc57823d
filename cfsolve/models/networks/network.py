"""`Network` gives an ONNX model or a PyTorch module the interface of a fitted estimator."""

from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from cfsolve.errors import CfsolveError, listing
from cfsolve.models.networks.runner import Output, Runner, are_probabilities
from cfsolve.support.arrays import Values

_ONNX_TYPES = {"ModelProto", "InferenceSession"}


class Network(BaseEstimator):
    """An ONNX model or a PyTorch module, as a fitted estimator or the last step of a pipeline.

    Dense networks are read exactly: linear layers, ReLU, leaky ReLU, batch normalisation and dropout, with or
    without a final sigmoid, softmax or log-softmax. Anything else is searched as a black box.

    A module runs as a copy, on the CPU and in evaluation mode. The copy follows later changes to the module.

    Parameters
    ----------
    source : path, onnx.ModelProto, onnxruntime.InferenceSession or torch.nn.Module
        The model. A path names an ONNX file, which is read at once.
    classes : sequence, optional
        The labels of a classifier. One output is the logit or the probability of the second class, and of several
        the largest decides. Without classes the model is a regressor, unless it is an ONNX model that lists its own.

    Examples
    --------
    >>> import onnx
    >>> exported = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["": 18]>
    ...     network (float[N, 2] rows) => (float[N, 1] logit)
    ...     <float[2, 2] first = {1, 0, -4, 1}, float[2, 1] second = {0.002, -0.001}, float[1] bias = {-2}>
    ...     { sums = MatMul(rows, first)  units = Relu(sums)  logit = Gemm(units, second, bias) }''')
    >>> network = cfsolve.Network(exported, classes=["declined", "approved"])
    >>> X = cfsolve.make_loans()[0][["income", "debt_payments"]]
    >>> result = cfsolve.Explainer(network, X).explain({"income": 2500, "debt_payments": 555}, "approved", k=1)
    >>> print(result.status, list(result.changes))
    optimal ['debt_payments']
    """

    def __init__(self, source: Any, classes: Sequence[Hashable] | None = None) -> None:
        self.source, self.classes = source, classes
        # The runner is replaced within this list, so that the attributes stay as they are when the source changes.
        self._runners = [_runner_for(source)]
        self._check_classes()

    @property
    def _runner(self) -> Runner:
        """This runs the source as it is now."""
        if self._runners[0].state_of(self.source) != self._runners[0].state:
            self._runners[0] = _runner_for(self.source)
        return self._runners[0]

    def _check_classes(self) -> None:
        runner = self._runners[0]
        if self.classes is None:
            if runner.has_labels and runner.classes is None:
                raise CfsolveError("This ONNX model predicts labels that it does not list. Name them with classes=.")
            return
        labels = list(self.classes) if pd.api.types.is_list_like(self.classes, allow_sets=False) else []
        if len(labels) < 2 or not all(map(pd.api.types.is_hashable, labels)) or len(set(labels)) < len(labels):
            raise CfsolveError(
                f"The classes are {self.classes!r:.60}. Give two or more different labels, in the order of the outputs."
            )
        own = runner.classes
        if own is not None and (len(own) != len(labels) or (own != labels and set(own) == set(labels))):
            raise CfsolveError(f"This ONNX model has the classes {listing(own)}. Name as many, in that order.")
        if runner.output_width is not None and not runner.has_labels:
            self._check_width(runner.output_width)

    def _check_width(self, width: int) -> None:
        if not hasattr(self, "classes_"):
            if width > 1:
                raise CfsolveError(f"The network has {width} outputs. Name a class for each, with classes=.")
        elif max(width, 2) != len(self.classes_):
            raise CfsolveError(
                f"There are {len(self.classes_)} classes, but the width of the network's output is {width}. "
                "Name a class for each output, or two for a single output."
            )

    @property
    def classes_(self) -> Values:
        """The labels of a classifier."""
        labels = self._runners[0].classes if self.classes is None else self.classes
        if labels is None:
            raise AttributeError("A regressor has no classes_.")
        is_uniform = len(set(map(type, labels))) == 1 and np.isscalar(next(iter(labels)))
        return np.array(list(labels)) if is_uniform else np.fromiter(labels, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns, if the model states it."""
        if (width := self._runners[0].input_width) is None:
            raise AttributeError("This model does not state its n_features_in_.")
        return width

    @property
    def feature_names_in_(self) -> Values:
        """The names of the columns, if an ONNX model has an input for each."""
        if (names := self._runners[0].input_names) is None:
            raise AttributeError("This model has no feature_names_in_.")
        return np.array(names, dtype=object)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing, so that a pipeline can fit its other steps.

        Parameters
        ----------
        X, y : ignored

        Returns
        -------
        Network
        """
        return self

    def predict(self, X: Any) -> Values:
        """Predict a class or a number for each row.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            The rows. Columns go by position, unless an ONNX model has a named input for each.

        Returns
        -------
        ndarray
        """
        runner = self._runner
        output = runner.run(X)
        if output.labels is not None:
            return self._renamed(output.labels, runner.classes)
        numbers = self._numbers(output)
        if self.classes is None:
            return numbers[:, 0]
        if numbers.shape[1] > 1:
            return self.classes_[numbers.argmax(axis=1)]
        return self.classes_[(numbers[:, 0] > (0.5 if runner.gives_probabilities(X) else 0)).astype(np.intp)]

    def _renamed(self, labels: Values, own: list[Hashable] | None) -> Values:
        """Turn the file's labels into the user's. Whole numbers that the file does not list may be positions."""
        classes = self.classes_
        if own is not None:
            return classes[pd.Index(own).get_indexer(pd.Index(labels))]
        return classes[labels] if labels.dtype.kind in "iu" and classes.dtype.kind not in "iuf" else labels

    def _numbers(self, output: Output) -> Values:
        assert output.numbers is not None
        self._check_width(output.numbers.shape[1])
        if np.isnan(output.numbers).any():
            raise CfsolveError("The network gives NaN. If values are missing, put an imputer in front of it.")
        return output.numbers

    def _has_probabilities(self) -> bool:
        runner = self._runners[0]
        if runner.has_labels:
            return runner.has_numbers and runner.gives_probabilities(None)
        return self.classes is not None

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Values:
        """Give the probability of each class, in the network's own precision.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            The rows, as for `predict`.

        Returns
        -------
        ndarray
            It has a column for each of `classes_`.
        """
        runner = self._runner
        numbers = self._numbers(runner.run(X))
        if not runner.gives_probabilities(X):
            logits = numbers.astype(np.float64)
            numbers = (expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)).astype(numbers.dtype)
        elif not are_probabilities([numbers]):
            raise CfsolveError("The network gives logits for some rows only. End it with a linear layer or a sigmoid.")
        return numbers if numbers.shape[1] > 1 else np.concatenate([1 - numbers, numbers], axis=1)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        source = repr(str(self.source)) if isinstance(self.source, str | PathLike) else type(self.source).__name__
        return f"Network({source})" if self.classes is None else f"Network({source}, classes={self.classes!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled and a file may be gone, so an ONNX model travels as its bytes."""
        runner = self._runner
        return {"source": self.source if runner.library == "torch" else runner.content(), "classes": self.classes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _runners=[_runner_for(state["source"])])

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags

        tags = super().__sklearn_tags__()
        if hasattr(self, "classes_"):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def runner_of(network: Network) -> Runner:
    """Return what runs the network's source as it is now."""
    return network._runner


def with_classes(network: Network, classes: Sequence[Hashable]) -> Network:
    """Return a classifier on the same source, without opening that again."""
    other = object.__new__(Network)
    other.__dict__.update(vars(network), classes=classes)
    other._check_classes()
    return other


def is_onnx(model: Any) -> bool:
    if isinstance(model, str | PathLike):
        return str(model).lower().endswith(".onnx")
    return type(model).__name__ in _ONNX_TYPES and type(model).__module__.startswith("onnx")


def open_onnx(source: Any) -> Network:
    """Wrap a bare ONNX model. Several outputs, or a final sigmoid, make it a classifier with numbered classes."""
    network = Network(source)
    runner = runner_of(network)
    if runner.has_labels or not ((runner.output_width or 1) > 1 or runner.ends_in_sigmoid):
        return network
    return with_classes(network, list(range(max(runner.output_width or 1, 2))))


def _is_module(source: Any) -> bool:
    return any(
        (base.__module__.partition(".")[0], base.__name__) == ("torch", "Module") for base in type(source).__mro__
    )


def _runner_for(source: Any) -> Runner:
    if _is_module(source):
        from cfsolve.models.networks.torch_runner import TorchRunner

        try:
            return TorchRunner(source)
        except Exception as error:
            raise CfsolveError(f"The module cannot be copied ({error}). Pass a function that calls it.") from error
    if not (is_onnx(source) or isinstance(source, str | PathLike | bytes)):
        raise CfsolveError(f"The network is {source!r:.60}. Give an ONNX model, its path, or a torch module.")
    try:
        from cfsolve.models.networks.onnx_runner import OnnxRunner
    except ModuleNotFoundError as error:
        raise CfsolveError(f"An ONNX model needs the module {error.name!r}. Install cfsolve[onnx].") from None
    name = repr(str(source)) if isinstance(source, str | PathLike) else "The model"
    try:
        return OnnxRunner(source)
    except CfsolveError:
        raise
    except OSError as error:
        raise CfsolveError(f"{name} cannot be read: {error.strerror or error}. Check the path.") from None
    except Exception as error:  # Protobuf, onnx and the runtime each have errors of their own.
        reason = str(error).partition("\n")[0][:300]
        raise CfsolveError(
            f"{name} cannot be loaded as ONNX: {reason}\nExport it again, or load a torch module and pass that."
        ) from error
