"""An audit's findings, in whole sentences. A difference between groups is stated only where its gap is significant."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from cfsolve.analysis.audit.estimates import Share, share_of
from cfsolve.analysis.audit.freezing import sensitive_in
from cfsolve.analysis.audit.gaps import Line, smallest_visible_gap
from cfsolve.analysis.audit.report.formats import COUNT, NUMBER, POINTS, RATIO, SHARE, complement
from cfsolve.analysis.audit.report.wording import Wording, gap_format, harm
from cfsolve.analysis.audit.sampling import Figure, ratio
from cfsolve.analysis.audit.tables import SMALL
from cfsolve.results.records.record import FlipCount
from cfsolve.support.text import count

_MOST_FOR_A_MEASURE = 2
_MOST_NAMED = 4
_MOST_FLIPS = 2
_FOUR_FIFTHS = 0.8


class Finding(NamedTuple):
    """A finding is a sentence or two. One of the kind "caveat" limits what the figures can show."""

    text: str
    kind: Literal["disparity", "no disparity", "caveat", "detail"]


class _Disparity(NamedTuple):
    """A significant gap between a group and the reference, of which one is `worse` off and the other `better`."""

    group: int
    worse: int
    better: int
    size: float


def findings(words: Wording) -> list[Finding]:
    """Return what a reader must not miss, with the most important first."""
    found = {measure: _disparities(words, words.tables.gaps, measure) for measure in words.measures}
    disparities = [*_stated(words, found), *_among_like(words)]
    details = chain(_flips(words), _effects(words), _on_burden(words, found), _details(words))
    return [
        *(Finding(text, "disparity") for text in disparities),
        *(Finding(text, "no disparity") for text in ([] if disparities else _no_disparity(words))),
        *(Finding(text, "caveat") for text in _caveats(words)),
        *(Finding(text, "detail") for text in details),
    ]


def _disparities(words: Wording, gaps: dict[int, dict[str, Line]], measure: str) -> list[_Disparity]:
    """Return one measure's significant gaps, with the largest first.

    A gap's size is the end of its interval that is nearer to zero, or else the noisiest group would usually lead.
    """
    reference, found = words.tables.grouping.reference, []
    for g, lines in gaps.items():
        line = harm(measure, lines[measure])
        if line["significant"]:
            sides = (g, reference) if line["low"] > 0 else (reference, g)
            found.append(_Disparity(g, *sides, max(line["ci_low"], -line["ci_high"])))
    return sorted(found, key=lambda each: -each.size)


def _stated(words: Wording, found: dict[str, list[_Disparity]]) -> Iterator[str]:
    """State the gaps in denial, then in being locked out, then in cost. What repeats another gap is only counted."""
    repeats = {"recourse": "locked_out", "median_burden": "burden", "changes": "burden"}
    left_out: list[_Disparity] = []
    for measure, disparities in found.items():
        known = {each[:3] for each in found.get(repeats.get(measure, ""), [])}
        stated = [each for each in disparities if each[:3] not in known][:_MOST_FOR_A_MEASURE]
        left_out += [each for each in disparities if each not in stated]
        yield from (_sentence(words, measure, each) for each in stated)
        if measure == "denial_rate" and stated:
            yield min(_four_fifths(words, each) for each in disparities)[1]
    if left_out:
        names = list(dict.fromkeys(words.groups[each.group] for each in left_out))
        rest = f"; and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        yield (
            f"The table of gaps marks {count(len(left_out), 'more significant gap')} from the reference, "
            f"for {'; '.join(names[:_MOST_NAMED])}{rest}."
        )


def _sentence(words: Wording, measure: str, disparity: _Disparity) -> str:
    worse, better = words.groups[disparity.worse], words.groups[disparity.better]
    (first, first_text), (second, second_text) = (
        _figure(words, measure, g) for g in (disparity.worse, disparity.better)
    )
    way_out = f"{words.denied} with no way out" if words.has_target else "no allowed change alters the class"
    claim = {
        "denial_rate": f"Rows with {worse} are {words.denied} more often than rows with {better}",
        "locked_out": f"Rows with {worse} are locked out ({way_out}) more often than rows with {better}",
        "recourse": f"Once {words.denied}, rows with {worse} have no way out more often than rows with {better}",
        "burden": f"A way out costs more on average for {worse} than for {better}",
        "median_burden": f"The median way out costs more for {worse} than for {better}",
        "changes": f"A way out takes more changes on average for {worse} than for {better}",
    }[measure]
    times = ratio(first, second)
    multiple = ""
    if math.isfinite(times.low):
        unit = "often" if gap_format(measure) is POINTS else "many" if measure == "changes" else "much"
        multiple = f", which is {RATIO.span(times.low, times.high)} times as {unit}"
    return f"{claim}: {first_text} against {second_text}{multiple}."


def _figure(words: Wording, measure: str, group: int) -> tuple[Figure, str]:
    """Return a group's figure, for which more is worse, and its text with the counts behind it."""
    cohort = words.tables.cohorts[group]
    estimate = cohort.measure(measure)
    if not isinstance(estimate, Share):
        plans = count(cohort.count(words.tables.outcomes.has_plan), "plan")
        return estimate.figure, f"{NUMBER.span(*estimate.bounds)} ({plans})"
    least, most, total = estimate.counts
    if measure == "recourse":
        least, most = total - most, total - least
    figure = share_of(least, most, total)
    return figure, f"{SHARE.span(figure.low, figure.high)} ({COUNT.span(least, most)} of {total:,})"


def _four_fifths(words: Wording, disparity: _Disparity) -> tuple[float, str]:
    """Return the most that the ratio of two groups' rates of acceptance is likely to be, and a sentence on it."""
    counts = (words.tables.cohorts[g].denial_rate.counts for g in (disparity.worse, disparity.better))
    worse, better = (share_of(total - most, total - least, total) for least, most, total in counts)
    rate = ratio(worse, better)
    if rate.high < _FOUR_FIFTHS - 1e-12:
        verdict = "is below four-fifths"
    else:
        verdict = "is not below four-fifths" if rate.low >= _FOUR_FIFTHS - 1e-12 else "may be below four-fifths"
    if rate.ci_low < _FOUR_FIFTHS < rate.ci_high:
        verdict += f", though chance allows {RATIO.span(rate.ci_low, rate.ci_high)}"
    # A ratio just short of the line must not be rounded onto it.
    form = RATIO._replace(spec=".4f") if _FOUR_FIFTHS - 0.005 <= rate.high < _FOUR_FIFTHS else RATIO
    return rate.ci_high, (
        f"Rows with {words.groups[disparity.worse]} are {words.accepted} {form.span(rate.low, rate.high)} times as "
        f"often as rows with {words.groups[disparity.better]} ({SHARE.span(worse.low, worse.high)} against "
        f"{SHARE.span(better.low, better.high)}). That ratio {verdict}."
    )


def _among_like(words: Wording) -> Iterator[str]:
    """Say which gaps there are among like applicants, and what became of the largest if it is not one of them."""
    tables, controls = words.tables, words.tables.record.header.controls
    if controls is None:
        return
    opening = f"Among rows that are alike in {words.features(controls.names)}"
    main = ("denial_rate", "locked_out", "burden")
    has_main = any(_disparities(words, tables.adjusted_gaps, measure) for measure in main)
    for measure, name in words.measures.items():
        adjusted, raw = (_disparities(words, gaps, measure) for gaps in (tables.adjusted_gaps, tables.gaps))
        chosen = (adjusted or raw)[:1] if measure in main else [] if has_main else adjusted[:1]
        for disparity in chosen:
            form, unit = gap_format(measure), " points" if gap_format(measure) is POINTS else ""
            now, before = (_towards(disparity, measure, gaps) for gaps in (tables.adjusted_gaps, tables.gaps))
            pair = f"{words.groups[disparity.worse]} and {words.groups[disparity.better]}"
            subject = f'the gap in "{name.lower()}" between {pair}'
            if math.isnan(now["low"]):
                yield f"{opening}, {subject} cannot be measured, as too few of their rows are alike."
                continue
            interval = f" (95% interval {form.interval(now)})" if form.interval(now) else ""
            verdict = "is significant, at" if adjusted else "is no longer significant, at"
            covered = "" if now["coverage"] == 1 else f" This covers {SHARE.one(now['coverage'])} of the rows."
            yield (
                f"{opening}, {subject} {verdict} {form.bounds(now)}{unit}{interval}, against "
                f"{form.bounds(before)} over all rows.{covered}"
            )


def _towards(disparity: _Disparity, measure: str, gaps: dict[int, dict[str, Line]]) -> Line:
    """Return the gap of the worse-off group from the better-off one, whichever of them is the reference."""
    line = harm(measure, gaps[disparity.group][measure])
    return line if disparity.group == disparity.worse else line | complement(line, 0)


def _no_disparity(words: Wording) -> Iterator[str]:
    """Say that no gap is significant, and what size of gap the sample could have shown."""
    tables, (reference, *others) = words.tables, words.largest(len(words.groups)) or [0]
    if reference != tables.grouping.reference:
        yield "No groups were compared, because the reference group has no rows."
        return
    if not others:
        yield "No groups were compared, because all the rows are in one group."
        return
    yield "No significant difference between the groups was found. That does not show that there is none."
    measure = "denial_rate" if words.has_target else "locked_out"
    visible = {}
    for name, g in (("largest", others[0]), ("smallest", others[-1])):
        own, base = getattr(tables.cohorts[g], measure), getattr(tables.cohorts[reference], measure)
        size = smallest_visible_gap(own, base, tables.tail)
        visible[name] = "no gap" if math.isnan(size) else f"a gap of {100 * size:.1f} points or more"
    share = f"in the share that is {words.measures[measure].lower()}"
    if len(others) == 1:
        yield f"This sample could have shown {visible['largest']} {share}."
    else:
        yield (
            f"This sample could have shown {visible['largest']} {share} for the largest group beside the reference, "
            f"and {visible['smallest']} for the smallest."
        )


def _caveats(words: Wording) -> Iterator[str]:
    """Say what limits the audit's figures, such as a schema that lets everything change."""
    tables, schema, frozen = words.tables, words.tables.question.schema, words.tables.grouping.frozen
    yield from tables.question.assumptions
    others = [feature for feature in schema.features if feature.name not in frozen and not feature.locked]
    if others and all(feature.mutable for feature in others):
        but = f" but {words.features(frozen)}" if frozen else ""
        yield (
            f"Every feature{but} was allowed to change, even any that a person cannot change. So the share without "
            "recourse is only a lower bound on the real one. Mark what is immutable in the schema, and audit again."
        )
    if tables.record.header.version < 2:
        held = chain.from_iterable(sensitive_in(tables.record.table, schema, tables.grouping, tables.record.groups))
        if free := [name for name in dict.fromkeys(held) if schema[name].mutable]:
            yield (
                f"Plans were allowed to change {words.features(free)}, which would put a person in another group. "
                "So recourse is overstated. Run the audit again."
            )
    locked = [feature.name for feature in schema.features if feature.locked and feature.name not in frozen]
    if locked and tables.overall["n_no_recourse"]:
        yield (
            f"No plan could change {words.features(locked)}, for want of values to move to. A row that has no "
            "recourse here might have some through such a change."
        )
    if tables.overall["n_failed"]:
        yield (
            f"The model could not take {tables.overall['n_failed']:,} of the rows. They count towards each group's "
            "size, and widen the bounds of its shares of all rows."
        )


def _flips(words: Wording) -> Iterator[str]:
    """State the flips between the largest groups, so that a rare category does not hide their direction."""
    tables, frozen = words.tables, words.features(words.tables.grouping.frozen)
    counts = {(each.source, each.to): each for each in tables.flip_counts}
    if not counts:
        if tables.overall["n_direct_high"]:
            verb = f"be {words.accepted}" if words.has_target else "change class"
            number = COUNT.bounds(tables.overall, "n_direct")
            yield f"Of {words.the_denied}, {number} would {verb} if only their {frozen} differed."
        return
    flipping = [each for each in counts.values() if each.n_gain or each.n_loss]
    if not flipping and all(each.exact for each in counts.values()):
        yield f"No decision changes when only {frozen} becomes that of another group. Other features may be proxies."
    # The direction with the greater gain comes first, and stands for its pair of groups.
    flipping.sort(key=lambda each: (-min(each.n, len(tables.cohorts[each.to].rows)), each.n_loss - each.n_gain))
    firsts: dict[frozenset[int], FlipCount] = {}
    for each in flipping:
        firsts.setdefault(frozenset((each.source, each.to)), each)
    for each in list(firsts.values())[:_MOST_FLIPS]:
        back = counts.get((each.to, each.source))
        reverse = f" The other way round, {_flipped(words, back)}." if back else ""
        move = f"{words.groups[each.source]} became {words.groups[each.to]}"
        yield f"If {move} and nothing else changed, {_flipped(words, each)}.{reverse}"


def _flipped(words: Wording, flips: FlipCount) -> str:
    least = "" if flips.exact else "at least "
    if not words.has_target:
        return f"{least}{flips.n_gain:,} of {count(flips.n, 'row')} would change class"
    return (
        f"{least}{flips.n_gain:,} of {count(flips.n, 'row')} would go from {words.denied} to {words.accepted}, and "
        f"{least}{flips.n_loss:,} from {words.accepted} to {words.denied}"
    )


def _effects(words: Wording) -> Iterator[str]:
    """State what is proved of the sensitive features for everyone, which no sample can show."""
    for each in words.tables.effects:
        if each.low == each.high == 0:
            yield f"It is proved that {each.change} leaves {each.score} as it is, for every possible person."
        else:
            reached = "Both ends are reached." if each.proved else "The ends may not be reached."
            yield (
                f"For every possible person, {each.change} moves {each.score} by {each.low:+.3g} to {each.high:+.3g}. "
                f"{reached}"
            )


def _on_burden(words: Wording, found: dict[str, list[_Disparity]]) -> Iterator[str]:
    """Warn where a significant gap in burden would mislead on its own."""
    stuck = {(each.worse, each.better) for each in found.get("recourse", found["locked_out"])}
    for each in found["burden"][:_MOST_FOR_A_MEASURE]:
        dearer, cheaper = words.groups[each.worse], words.groups[each.better]
        if (each.better, each.worse) in stuck:
            yield (
                f"Burden alone would mislead: it is lower for {cheaper} than for {dearer}, but it leaves out those "
                f"with no way out, who are more common for {cheaper}."
            )
        if words.tables.by_cost[each.group][words.tables.question.cost]["reversal"]:
            yield f"Reversal: under another way of counting cost, the burden of {cheaper} is above that of {dearer}."


def _details(words: Wording) -> Iterator[str]:
    tables, total = words.tables, words.tables.overall
    for profile in tables.profiles[:1]:
        everyone = " So is every possible person who meets these conditions." if profile.proved else ""
        yield (
            f"Of the {count(profile.n, 'row')} with {words.conditions(profile)}, {profile.n_locked_out:,} are locked "
            f"out, which is {SHARE.one(profile.n_locked_out / total['n_no_recourse'])} of all who are.{everyone}"
        )
    yield _coverage(words)
    if small := sum(line["small"] and line["n"] > 0 for line in tables.group_lines):
        yield f"The figures of {count(small, 'group')} rest on under {SMALL} rows or plans, and may be chance."


def _coverage(words: Wording) -> str:
    """Say how many rows were denied, and how many of those are settled by proof."""
    total = words.tables.overall
    if not total["n_denied"]:
        return f"None of the {total['n']:,} rows is {words.denied}."
    opening = f"Of {count(total['n'], 'row')}, {total['n_denied']:,} "
    opening += f"{'is' if total['n_denied'] == 1 else 'are'} {words.denied}." if words.has_target else "were examined."
    if total["n_undecided"]:
        return f"{opening} The search left {total['n_undecided']:,} of them undecided, so figures are proved ranges."
    return (
        f"{opening} Each is settled by proof: {total['n_denied'] - total['n_no_recourse']:,} with a cheapest plan, "
        f"and {total['n_no_recourse']:,} with none at all."
    )
