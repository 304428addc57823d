"""The paper's method, written from its description: CERTIFAI's genetic search, with a penalty on changes beyond k.

R. Ruiz-Torrubiano, "Generating counterfactual explanations using cardinality constraints", ICLR 2024 Tiny Papers.
The paper leaves open where a generation's parents come from, so both readings are here.
It uses nothing of cfsolve. A genome is a whole row: numbers as they are, and categories by their codes.
"""

from typing import Any

import numpy as np
import pandas as pd

GENERATIONS = 10
MUTATION = 0.2
CROSSOVER = 0.5
LARGEST_POPULATION = 30_000
DECIMALS = 2  # of a random number, as in the paper's tables
DRAWS = 20  # of a population's worth of random rows, at most, to find the first parents


class Certifai:
    def __init__(self, model: Any, data: pd.DataFrame, scaled: bool = False, redraw: bool = False) -> None:
        """`scaled` uses distance over range plus mismatches, in place of the paper's unscaled distance.

        With `redraw`, each generation's parents are new random rows and not the survivors, as in the paper's code.
        """
        self.model, self.redraw, self.dtypes = model, redraw, data.dtypes
        self.numeric = np.array([dtype.kind in "iuf" for dtype in data.dtypes])
        self.categories = {name: pd.Index(data[name].unique()) for name in data.columns[~self.numeric]}
        genomes = self.encode(data)
        self.low, self.high = genomes.min(axis=0), genomes.max(axis=0)
        self.whole = (genomes == genomes.round()).all(axis=0)
        self.size = min(data.shape[1] ** 2, LARGEST_POPULATION)
        spans, share = np.where(self.high > self.low, self.high - self.low, 1), self.numeric.mean()
        self.weights = np.where(self.numeric, 1 / spans, 1) if scaled else np.where(self.numeric, share, 1 - share)
        self.penalty = 10 * self.weights @ spans  # far above any distance, which makes k a hard limit in effect

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        codes = {name: categories.get_indexer(rows[name]) for name, categories in self.categories.items()}
        return rows.assign(**codes).to_numpy(dtype=float)

    def decode(self, genomes: np.ndarray) -> pd.DataFrame:
        columns = {
            name: self.categories[name][genes.astype(int)] if name in self.categories else genes.astype(dtype)
            for (name, dtype), genes in zip(self.dtypes.items(), genomes.T, strict=True)
        }
        return pd.DataFrame(columns)

    def explain(self, rows: pd.DataFrame, k: int | None, seed: int = 0) -> pd.DataFrame:
        """For each row, the fittest genome found in any other class. Rows evolve side by side to share model calls."""
        rng, own = np.random.default_rng(seed), self.encode(rows)[:, None]
        labels = self.model.predict(rows)
        population = self._random((len(rows), self.size), rng)
        loss = np.full(population.shape[:2], np.inf)
        for _ in range(0 if self.redraw else DRAWS):  # the first parents all meet the target
            short = np.isinf(loss).any(axis=1)
            if not short.any():
                break
            drawn = self._random((short.sum(), self.size), rng)
            drawn_loss = self._loss(drawn, own[short], labels[short], k)
            population[short], loss[short] = self._select(population[short], loss[short], drawn, drawn_loss)
        for _ in range(GENERATIONS):
            parents = self._random(population.shape[:2], rng) if self.redraw else population
            children = self._cross(self._mutate(parents, rng), rng)
            population, loss = self._select(population, loss, children, self._loss(children, own, labels, k))
        return self.decode(population[:, 0]).set_axis(rows.index)[np.isfinite(loss[:, 0])]

    def _select(
        self, old: np.ndarray, old_loss: np.ndarray, new: np.ndarray, new_loss: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        pool, loss = np.concatenate([old, new], axis=1), np.concatenate([old_loss, new_loss], axis=1)
        fittest = np.arange(len(pool))[:, None], np.argsort(loss, axis=1, kind="stable")[:, : self.size]
        return pool[fittest], loss[fittest]

    def _random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        genes = rng.uniform(self.low, self.high + self.whole, (*shape, len(self.low)))
        return np.where(self.whole, np.floor(genes), genes.round(DECIMALS).clip(self.low, self.high))

    def _mutate(self, population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A genome chosen for mutation gets a new value for one feature."""
        *shape, width = population.shape
        chosen = (rng.random((*shape, 1)) < MUTATION) & (rng.integers(width, size=(*shape, 1)) == np.arange(width))
        return np.where(chosen, self._random(tuple(shape), rng), population)

    def _cross(self, population: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A genome chosen for crossover takes each feature from itself or from a random partner."""
        chosen = (rng.random((*population.shape[:2], 1)) < CROSSOVER) & (rng.random(population.shape) < 0.5)
        return np.where(chosen, rng.permutation(population, axis=1), population)

    def _loss(self, population: np.ndarray, own: np.ndarray, labels: np.ndarray, k: int | None) -> np.ndarray:
        """Distance plus penalty; infinite for a genome in the row's own class."""
        changed = population != own
        loss = np.where(self.numeric, np.abs(population - own), changed) @ self.weights
        if k is not None:
            loss += self.penalty * np.maximum(changed.sum(axis=2) - k, 0)
        predicted = self.model.predict(self.decode(population.reshape(-1, population.shape[2])))
        return np.where(predicted.reshape(loss.shape) == labels[:, None], np.inf, loss)
