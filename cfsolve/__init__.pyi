from . import limits as limits
from .analysis.audit import Audit as Audit
from .analysis.audit import audit as audit
from .analysis.compare import Comparison as Comparison
from .analysis.compare import compare as compare
from .analysis.verification.saved import load_record as load_record
from .analysis.verification.saved import verify as verify
from .analysis.verification.verifier import Fault as Fault
from .analysis.verification.verifier import Verification as Verification
from .datasets import make_loans as make_loans
from .errors import CfsolveError as CfsolveError
from .errors import UnsupportedModelError as UnsupportedModelError
from .explain.alternatives import Alternatives as Alternatives
from .explain.diagnosis.closest import Closest as Closest
from .explain.diagnosis.lifting import Restriction as Restriction
from .explain.diagnosis.run import Diagnosis as Diagnosis
from .explain.explainer import Explainer as Explainer
from .explain.frontier import Frontier as Frontier
from .explain.ranges.run import SafeRanges as SafeRanges
from .problem.target import Between as Between
from .problem.target import Probability as Probability
from .results.base import Outcome as Outcome
from .results.base import Status as Status
from .results.result import Result as Result
from .results.result import Results as Results
from .schema import Schema as Schema

__version__: str
