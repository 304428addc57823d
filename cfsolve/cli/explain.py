"""`cfsolve explain`."""

from cfsolve.cli.options import Goal, Inputs, Jobs, K, Output, Restrictions, Search


def explain(
    *,
    inputs: Inputs,
    goal: Goal,
    k: K = None,
    output: Output = None,
    restrictions: Restrictions,
    search: Search,
    jobs: Jobs = -1,
) -> None:
    """Find each row's cheapest change that gets the wanted outcome."""
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import say, show_results, tally, write_output

    job = load(inputs, goal, restrictions, outputs=[output])
    results = job.explainer.explain_many(job.rows, job.target, k, n_jobs=jobs, **search.keywords)
    if output is None:
        show_results(results)
    else:
        say(tally(results))
        write_output(results.to_frame(), output)
