"""Fairness audits of recourse, whose figures are proved or come with proved bounds."""

from cfsolve.analysis.audit.result import Audit
from cfsolve.analysis.audit.run import audit

__all__ = ["Audit", "audit"]
