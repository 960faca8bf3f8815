"""The distribution of an expansion's values."""

import numpy as np
from numpy.typing import ArrayLike

from polylevel._types import Array, PerOutput, Seed, whole_number
from polylevel.polynomials.moments import Moments
from polylevel.polynomials.output.answers import OutputLaw, checked_probabilities, reported
from polylevel.polynomials.output.band import band

#: The most values of a field that get importance samples.
_MOST_TAILS = 2000


class Distribution(Moments):
    def output_samples(self, samples: int = 2**17, *, rng: Seed = 0) -> Array:
        """The values at scrambled Sobol' points of the inputs' law, as for a histogram.

        Parameters
        ----------
        samples : int
            The number of points, from 2 to 2^26. It is rounded up to a power of 2.
        rng : int or Generator
            The seed of the scrambling.

        Returns
        -------
        array
            A value for each point, with a last axis for several outputs.
        """
        return self.modes.values(self._column_samples(samples, rng))

    def band(self, probabilities: ArrayLike = (0.05, 0.5, 0.95), *, samples: int = 2**12, rng: Seed = 0) -> Array:
        """Quantiles of every value from one sample: quick for a field of any size, but not for far tails.

        Parameters
        ----------
        probabilities : float or array
            Each must leave at least ten samples on either side.
        samples, rng
            As for `output_samples`.

        Returns
        -------
        array
            With the shape of `probabilities`, and a last axis for the values.
        """
        asked = checked_probabilities(probabilities)
        return self._shaped(
            band(self._column_samples(samples, rng).reshape(-1, self._columns.shape[1]), self.modes, asked)
        )

    def quantile(self, probability: ArrayLike, *, samples: int = 2**17, rng: Seed = 0) -> PerOutput:
        """The surrogate's quantiles, under the inputs' whole laws.

        Parameters
        ----------
        probability : float or array
            From 1e-12 to 1 − 1e-12; or 0 or 1, for an end of the output's range if it has one.
        samples : int
            The Sobol' points for the body of the distribution. The tails get importance samples of their own.
        rng : int or Generator
            The seed of both.

        Returns
        -------
        float or array
            With the shape of `probability`, and a last axis for several outputs.

        Raises
        ------
        ValueError
            If all that is asked is out of reach. If only some is, that is NaN, with a warning.

        Warns
        -----
        RuntimeWarning
            If the surrogate's error leaves the model's own quantile open; see `quantile_interval`.
        """
        asked = np.asarray(probability, dtype=float)
        return reported(self._law(samples, rng).quantile(asked), "quantile", asked)

    def exceedance(self, threshold: ArrayLike, *, samples: int = 2**17, rng: Seed = 0) -> PerOutput:
        """P(surrogate > threshold), down to 1e-12, with a standard error of about 2% of it or of its complement.

        It is 0 only past the surrogate's largest value. The refusals and warnings are those of `quantile`.

        Parameters
        ----------
        threshold : float or array
            In the output's units.
        samples, rng
            As for `quantile`.

        Returns
        -------
        float or array
            With the shape of `threshold`, and a last axis for several outputs.
        """
        asked = np.asarray(threshold, dtype=float)
        return reported(self._law(samples, rng).exceedance(asked), "exceedance", asked)

    def quantile_interval(
        self, probability: ArrayLike, *, samples: int = 2**17, rng: Seed = 0
    ) -> tuple[PerOutput, PerOutput]:
        """The range of `quantile` over all functions within `error` of the surrogate, with the sampling's error.

        Parameters
        ----------
        probability, samples, rng
            As for `quantile`.

        Returns
        -------
        low, high : float or array
            Each shaped as the result of `quantile`. An end may be infinite where sampling does not reach.
        """
        self._require_own_errors()
        answer = self._law(samples, rng).quantile(np.asarray(probability, dtype=float))
        return answer.low[()], answer.high[()]

    def exceedance_interval(
        self, threshold: ArrayLike, *, samples: int = 2**17, rng: Seed = 0
    ) -> tuple[PerOutput, PerOutput]:
        """The range of `exceedance` over all functions within `error` of the surrogate, with the sampling's error.

        Parameters
        ----------
        threshold, samples, rng
            As for `exceedance`.

        Returns
        -------
        low, high : float or array
            Each shaped as the result of `exceedance`.
        """
        self._require_own_errors()
        answer = self._law(samples, rng).exceedance(np.asarray(threshold, dtype=float))
        return answer.low[()], answer.high[()]

    def _column_samples(self, samples: int, rng: Seed) -> Array:
        from scipy.stats import qmc

        count = 1 << (whole_number("samples", samples, 2, 2**26) - 1).bit_length()
        engine = qmc.Sobol(len(self.inputs), rng=rng)
        step = min(count, 2**14)
        points = (self.inputs.quantile(engine.random(step), tabulated=True) for _ in range(count // step))
        return np.concatenate([self.space.products.apply(self._z(y), self.coefficients) for y in points])

    def _law(self, samples: int, rng: Seed) -> OutputLaw:
        if not self.modes.shapes:
            return OutputLaw(self.space, self.coefficients, self.error, self.held, samples, rng)
        if sum(self.outputs.sizes) > _MOST_TAILS:
            raise ValueError(f"Tails are sampled for at most {_MOST_TAILS:,} values of a field. Use band().")
        errors = None if self.error is None else self._errors_of_values * ~self._is_of_field
        return OutputLaw(self.space, self.modes.values(self._columns), errors, self.held, samples, rng)
