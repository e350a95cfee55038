"""Sample a linear model whose priors and noise are finite mixtures.

The hyperparameters are the mixture indices, one per term. An *option* is one component of one term's mixture.
The sampler numbers all options consecutively: the visits' noise, the shared terms, then the visits' terms.
"""

from dataclasses import dataclass, replace

import numpy as np

from eclmap.inference.samplers.evidence import run_sweeps

# Steps per sweep. A visit's step costs a twentieth of a shared step, and its ramps have hundreds of options.
_VISIT_STEP_COUNT = 24
_SHARED_STEP_COUNT = 4
_TIED_STEP_COUNT = 2
# Two improbable terms may explain one feature, as a jump and a flare do. Single steps seldom pass through
# the state with both, so such terms are also proposed in pairs.
_PAIR_COUNT = 8
_MAX_PAIRED_PROBABILITY = 0.1  # of a term's presence, under its prior
_NON_ADAPTIVE_FRACTION = 0.4  # of proposals; these ignore the chain's history, and so can find other modes
_WARMUP_SWEEP_COUNT = 60


@dataclass(frozen=True)
class SharedMixture:
    """The Gaussian mixture prior of consecutive shared columns, from the index `start`."""

    start: int
    probability: np.ndarray  # (option,)
    covariances: np.ndarray  # (option, column, column), positive definite
    mean: np.ndarray | float = 0.0  # (option, column), or one value for all

    @property
    def columns(self) -> slice:
        """The term's indices among the shared columns."""
        return slice(self.start, self.start + self.covariances.shape[1])


@dataclass(frozen=True)
class VisitMixture:
    """The mixture prior of one visit's consecutive columns from `start`: independent Gaussians of mean 0."""

    start: int
    probability: np.ndarray  # (option,)
    variances: np.ndarray  # (option, column), where 0 omits the column
    tie: str | None = (
        None  # terms with the same key, one in every visit, have one mixture index and one prior
    )

    @property
    def columns(self) -> slice:
        """The term's indices among its visit's columns."""
        return slice(self.start, self.start + self.variances.shape[1])


@dataclass(frozen=True)
class VisitTerms:
    """One visit's terms, and for each noise option the Gram matrix of [shared columns, its columns, data]."""

    terms: list[VisitMixture]
    gram_matrices: np.ndarray  # (noise option, column, column)
    log_weight: np.ndarray  # (noise option,) log(prior probability × the likelihood's normalization)


@dataclass(frozen=True)
class HyperparameterDraws:
    """Joint draws of each term's mixture index and of the coefficients."""

    shared_mixture_indices: np.ndarray  # (draw, shared term)
    noise_mixture_indices: np.ndarray  # (draw, visit)
    visit_mixture_indices: list[np.ndarray]  # for each visit, (draw, term)
    shared_coefficients: np.ndarray  # (draw, shared column)
    visit_coefficients: list[np.ndarray]  # for each visit, (draw, column)

    def concatenate(self, other: HyperparameterDraws) -> HyperparameterDraws:
        """Return these draws followed by those of `other`."""
        return HyperparameterDraws(
            np.vstack([self.shared_mixture_indices, other.shared_mixture_indices]),
            np.vstack([self.noise_mixture_indices, other.noise_mixture_indices]),
            [
                np.vstack(pair)
                for pair in zip(self.visit_mixture_indices, other.visit_mixture_indices, strict=True)
            ],
            np.vstack([self.shared_coefficients, other.shared_coefficients]),
            [np.vstack(pair) for pair in zip(self.visit_coefficients, other.visit_coefficients, strict=True)],
        )

    def select(self, indices: np.ndarray) -> HyperparameterDraws:
        """Return the draws at `indices`."""
        return HyperparameterDraws(
            self.shared_mixture_indices[indices],
            self.noise_mixture_indices[indices],
            [values[indices] for values in self.visit_mixture_indices],
            self.shared_coefficients[indices],
            [values[indices] for values in self.visit_coefficients],
        )


@dataclass
class _Chain:
    """One Markov chain. It shares neither its state nor its adaptation with another."""

    state: np.ndarray  # (term,) each term's option
    frequency: np.ndarray  # (option,) the fraction of the last run's sweeps that ended with each option


class HyperparameterSampler:
    """Metropolis chains over the mixture indices. Each resumes from its last state and adapts its proposal.

    A single chain starts at the prior's mode. With a larger `chain_count`, each starts at options drawn
    uniformly, so that R-hat can detect a chain that is confined to one mode.
    """

    def __init__(
        self,
        shared_terms: list[SharedMixture],
        visits: list[VisitTerms],
        rng: np.random.Generator,
        chain_count: int = 1,
    ) -> None:
        self._rng = rng
        self._visit_count = len(visits)
        self._shared_width = shared_terms[-1].columns.stop
        self._visit_widths = [visit.terms[-1].columns.stop for visit in visits]
        visit_terms = [term for visit in visits for term in visit.terms]
        self._term_visit = np.array(
            [*range(len(visits)), *[-1] * len(shared_terms)]
            + [index for index, visit in enumerate(visits) for _ in visit.terms]
        )
        self._precisions = np.concatenate([self._build_precisions(term) for term in shared_terms])
        self._variances = np.concatenate([self._pad_variances(term) for term in visit_terms])
        self._gram_matrices = np.concatenate(
            [self._pad_gram_matrices(visit.gram_matrices) for visit in visits]
        )
        priors = [np.full(len(visit.gram_matrices), 1 / len(visit.gram_matrices)) for visit in visits]
        terms: list[SharedMixture | VisitMixture] = [*shared_terms, *visit_terms]
        priors += [term.probability / term.probability.sum() for term in terms]
        option_counts = [len(prior) for prior in priors]
        self._prior = np.concatenate(priors)
        self._option_term = np.repeat(np.arange(len(priors)), option_counts)
        self._first_option = np.cumsum(option_counts) - option_counts
        tables = (self._gram_matrices, self._precisions, self._variances)
        self._option_row = np.concatenate([np.arange(len(table)) for table in tables])
        self._log_weight = np.concatenate(
            [visit.log_weight for visit in visits]
            + [
                np.log(term.probability) - 0.5 * np.linalg.slogdet(term.covariances)[1]
                for term in shared_terms
            ]
            + [np.log(term.probability) for term in visit_terms]
        )
        self._tied_terms = _group_tied_terms(visit_terms, len(priors) - len(visit_terms), len(visits))
        self._pair_count, self._stages = self._build_stages()
        if chain_count == 1:
            starts = np.array([[np.argmax(prior) for prior in priors]])
        else:
            starts = rng.integers(option_counts, size=(chain_count, len(priors)))
        starts[:, self._tied_terms] = starts[:, self._tied_terms[:, :1]]
        self._chains = [_Chain(self._first_option + start, self._prior) for start in starts]
        for chain in self._chains:
            for _ in range(2):
                self._advance_chain(chain, _WARMUP_SWEEP_COUNT // 2, 0, use_means=True)

    def sample(self, sweep_count: int, draws_per_sweep: int) -> HyperparameterDraws:
        """Return the concatenated chains, each of `sweep_count` sweeps × `draws_per_sweep` draws."""
        states, *coefficients = self._advance_all_chains(sweep_count, draws_per_sweep, use_means=False)
        return self._build_draws(states.repeat(draws_per_sweep, axis=0), *coefficients)

    def sample_conditional_means(self, sweep_count: int) -> HyperparameterDraws:
        """Return `sample(sweep_count, 1)`, but with the coefficients' means given the mixture indices."""
        return self._build_draws(*self._advance_all_chains(sweep_count, 1, use_means=True))

    def find_mode(self, noise_kinds: list[np.ndarray]) -> HyperparameterDraws:
        """Return one draw: the most probable mixture indices, and the coefficients' mean given those.

        A term that is present divides its probability among many options, whereas its absence is one option.
        So the last run's frequencies first choose each term's kind, and a greedy search then finds the best
        option of that kind. The kind is the column count of a visit's term, and for its noise the label
        in `noise_kinds`, which holds an array (noise option,) for each visit.
        """
        kind = np.concatenate(
            [*noise_kinds, np.zeros(len(self._precisions), int), np.count_nonzero(self._variances, axis=1)]
        )
        is_allowed = np.zeros(len(kind), dtype=bool)
        frequency = np.mean([chain.frequency for chain in self._chains], axis=0)
        state = np.empty_like(self._first_option)
        for term in range(len(state)):
            in_term = self._option_term == term
            is_allowed[in_term] = kind[in_term] == np.bincount(kind[in_term], frequency[in_term]).argmax()
            state[term] = np.argmax(np.where(in_term & is_allowed, frequency, -1))
        stages = [
            (np.flatnonzero(mask & is_allowed & (frequency > 0)), step_count)
            for mask, step_count in self._stages
        ]
        # Enough sweeps to propose each of those options twice.
        sweep_count = 2 * max(-(-len(options) // step_count) for options, step_count in stages)
        proposals = np.hstack([np.resize(options, (sweep_count, count)) for options, count in stages])
        arrays = self._run_kernel(
            state, proposals, np.zeros(proposals.shape), self._log_weight, 1, use_means=True
        )
        return self._build_draws(*(array[-1:] for array in arrays))

    def _build_stages(self) -> tuple[int, list[tuple[np.ndarray, int]]]:
        """Return a visit's pair count, and each stage of a sweep as its options' mask and its step count."""
        option_visit = self._term_visit[self._option_term]
        is_noise = self._option_term < self._visit_count
        is_untied = ~is_noise & ~np.isin(self._option_term, self._tied_terms)
        is_present = np.pad(self._variances.any(axis=1), (len(is_noise) - len(self._variances), 0))
        presence = np.bincount(self._option_term, self._prior * is_present)
        is_improbable = is_untied & (presence < _MAX_PAIRED_PROBABILITY)[self._option_term]
        visit_masks = [option_visit == visit for visit in range(self._visit_count)]
        has_pairs = [len(set(self._option_term[mask & is_improbable])) > 1 for mask in visit_masks]
        pair_count = _PAIR_COUNT * any(has_pairs)
        stages = []
        for mask, has_pair in zip(visit_masks, has_pairs, strict=True):
            stages += [(mask & is_noise, 1), (mask & is_untied, _VISIT_STEP_COUNT)]
            if pair_count:
                stages.append((mask & (is_improbable if has_pair else is_untied), 2 * pair_count))
        stages += [(self._option_term == term, _TIED_STEP_COUNT) for term in self._tied_terms[:, 0]]
        return pair_count, [*stages, (option_visit < 0, _SHARED_STEP_COUNT)]

    def _advance_all_chains(
        self, sweep_count: int, draws_per_sweep: int, use_means: bool
    ) -> list[np.ndarray]:
        runs = [self._advance_chain(chain, sweep_count, draws_per_sweep, use_means) for chain in self._chains]
        return [np.concatenate(arrays) for arrays in zip(*runs, strict=True)]

    def _advance_chain(
        self, chain: _Chain, sweep_count: int, draws_per_sweep: int, use_means: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run `sweep_count` sweeps of `chain` and update its frequencies. Return `_run_kernel`'s arrays."""
        option_counts = np.bincount(self._option_term)
        # An option with a tiny prior may still have a large evidence, so mix the prior with a uniform one.
        non_adaptive = (self._prior + 1 / option_counts[self._option_term]) / 2
        proposal = _NON_ADAPTIVE_FRACTION * non_adaptive + (1 - _NON_ADAPTIVE_FRACTION) * chain.frequency
        # A term gets steps in proportion to log(option count), so one with a single option gets almost none.
        weight = proposal * (np.log(option_counts) + 1e-9)[self._option_term]
        proposals = np.hstack([
            self._rng.choice(np.flatnonzero(mask), (sweep_count, count), p=weight[mask] / weight[mask].sum())
            for mask, count in self._stages
        ])  # fmt: skip
        log_uniform = -self._rng.standard_exponential(proposals.shape)
        log_weight = self._log_weight - np.log(proposal)  # with the Hastings correction
        arrays = self._run_kernel(chain.state, proposals, log_uniform, log_weight, draws_per_sweep, use_means)
        chain.frequency = np.bincount(arrays[0].ravel(), minlength=len(self._option_term)) / sweep_count
        return arrays

    def _run_kernel(
        self,
        state: np.ndarray,
        proposals: np.ndarray,
        log_uniform: np.ndarray,
        log_weight: np.ndarray,
        draws_per_sweep: int,
        use_means: bool,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the states (sweep, term), and the shared and the visits' coefficients (draw, …).

        With `use_means`, the coefficients are conditional means, not random draws.
        """
        draw_normals = np.zeros if use_means else self._rng.standard_normal
        visit_shape = (self._visit_count, max(self._visit_widths))
        shared_out = draw_normals((len(proposals), draws_per_sweep, self._shared_width))
        visit_out = draw_normals((len(proposals), draws_per_sweep, *visit_shape))
        states = np.empty((len(proposals), len(state)), np.int64)
        run_sweeps(
            self._precisions,
            self._gram_matrices,
            self._variances,
            self._option_term,
            self._option_row,
            log_weight,
            self._term_visit,
            self._tied_terms,
            state,
            proposals,
            log_uniform,
            _VISIT_STEP_COUNT,
            self._pair_count,
            _TIED_STEP_COUNT,
            states,
            shared_out,
            visit_out,
        )
        return states, shared_out.reshape(-1, self._shared_width), visit_out.reshape(-1, *visit_shape)

    def _build_draws(
        self, states: np.ndarray, shared_coefficients: np.ndarray, visit_coefficients: np.ndarray
    ) -> HyperparameterDraws:
        noise_indices, term_indices = np.hsplit(states - self._first_option, [self._visit_count])
        term_visit = self._term_visit[self._visit_count :]
        return HyperparameterDraws(
            term_indices[:, term_visit < 0],
            noise_indices,
            [term_indices[:, term_visit == v] for v in range(self._visit_count)],
            shared_coefficients,
            [visit_coefficients[:, v, :width] for v, width in enumerate(self._visit_widths)],
        )

    def _build_precisions(self, term: SharedMixture) -> np.ndarray:
        """Return each option's prior as a Gram matrix of [shared columns, data]. Its mean is the data."""
        option_count, width = term.covariances.shape[:2]
        rows = np.zeros((option_count, width, self._shared_width + 1))
        rows[:, :, term.columns] = np.eye(width)
        rows[:, :, -1] = term.mean
        return rows.transpose(0, 2, 1) @ np.linalg.inv(term.covariances) @ rows

    def _pad_variances(self, term: VisitMixture) -> np.ndarray:
        padding = (term.start, max(self._visit_widths) - term.columns.stop)
        return np.pad(term.variances, ((0, 0), padding))

    def _pad_gram_matrices(self, gram_matrices: np.ndarray) -> np.ndarray:
        """Insert zero columns before the data column, so that all visits' matrices have the same size."""
        indices = np.full(self._shared_width + max(self._visit_widths) + 1 - gram_matrices.shape[1], -1)
        return np.insert(np.insert(gram_matrices, indices, 0.0, axis=1), indices, 0.0, axis=2)


def _group_tied_terms(terms: list[VisitMixture], first_index: int, visit_count: int) -> np.ndarray:
    """Return the indices (tie, visit) of the tied `terms`, which are numbered from `first_index`."""
    groups: dict[str, list[int]] = {}
    for index, term in enumerate(terms, first_index):
        if term.tie is not None:
            groups.setdefault(term.tie, []).append(index)
    for tie, indices in groups.items():
        if len(indices) != visit_count:
            raise ValueError(f"The tie {tie!r} has {len(indices)} terms, for {visit_count} visits.")
    return np.array(list(groups.values()), np.int64).reshape(-1, visit_count)


def fix_coefficients(visit: VisitTerms, columns: np.ndarray, values: np.ndarray) -> VisitTerms:
    """Return `visit` with the coefficients at its Gram matrices' indices `columns` fixed at `values`."""
    transform = np.eye(visit.gram_matrices.shape[1])
    transform[columns, columns] = 0.0
    transform[columns, -1] = -values
    # The width of a tied term would follow its prior once the data no longer constrain it.
    first_column = len(transform) - 1 - visit.terms[-1].columns.stop
    terms = [
        VisitMixture(term.start, np.ones(1), term.variances[:1])
        if term.tie is not None and first_column + term.start in columns
        else term
        for term in visit.terms
    ]
    return replace(visit, terms=terms, gram_matrices=transform.T @ visit.gram_matrices @ transform)
