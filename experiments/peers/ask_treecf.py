"""treecf's exact search, on whole numbers."""

import numpy as np
import treecf

from experiments.peers.worker import Job, Solve, serve


def prepare(job: Job) -> Solve:
    # Some libraries rewrite column names, so take them from treecf's own reading of the model.
    parsed = treecf.Explainer(job.model, normalizers=job.scales.to_numpy()).ir
    names = dict(zip(job.train, parsed.feature_names, strict=True))
    explainer = treecf.Explainer(
        parsed,
        normalizers=job.scales.to_numpy(),
        constraints=[treecf.OneHot(tuple(map(names.get, columns))) for columns in job.groups.values()],
        value_policy=dict.fromkeys(names.values(), "integer"),
    )
    is_forest = type(job.model).__name__ == "RandomForestClassifier"
    target = (treecf.Target.raw if is_forest else treecf.Target.probability)(op=">=", value=0.5 + 1e-7)

    def solve(row: np.ndarray, cap: float) -> tuple[np.ndarray | None, bool]:
        # The node budget is lifted so that only the clock cuts a search short.
        found = explainer.explain(row, target, backend="exact", time_budget_s=cap, node_budget=2**60, seed=0)
        return getattr(found, "x_cf", None), found.proof in ("optimal", "certified")

    return solve


if __name__ == "__main__":
    serve("treecf", prepare)
