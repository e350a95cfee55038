"""The fit of a decaying pulse at every point of a light curve, in linear time.

The pulse that begins at tᵢ is gⱼ = wⱼ·exp(−(tⱼ − tᵢ)/τ) for 0 ≤ tⱼ − tᵢ < T, where w is 1/σ. An infinite τ
gives a box, and an infinite T a flare. With a model's directions Q marginalized, its amplitude has

    the score g·r     and the information g·g − |Qᵀg|²,

for the projected residual r. Each product is a sum over a sliding window, which a backward recursion updates.
"""

import numpy as np

from eclmap.inference.jit import jit_kernel


@jit_kernel
def correlate_pulse(
    time: np.ndarray, weight: np.ndarray, columns: np.ndarray, rate: float, length: float, out: np.ndarray
) -> None:
    """Fill `out` (2, point) with the score and the information of the pulse that begins at each `time`.

    `columns` (point, 1 + direction) holds r and then Q. `rate` is 1/τ, and `length` is T.
    """
    sums = np.zeros(columns.shape[1])
    norm = 0.0
    last = len(time) - 1
    for i in range(len(time) - 1, -1, -1):
        decay = np.exp(rate * (time[i] - time[min(i + 1, len(time) - 1)]))
        norm = decay * decay * norm + weight[i] * weight[i]
        for j in range(len(sums)):
            sums[j] = decay * sums[j] + weight[i] * columns[i, j]
        while time[last] - time[i] >= length:
            value = weight[last] * np.exp(rate * (time[i] - time[last]))
            norm -= value * value
            for j in range(len(sums)):
                sums[j] -= value * columns[last, j]
            last -= 1
        explained = 0.0
        for j in range(1, len(sums)):
            explained += sums[j] * sums[j]
        out[0, i] = sums[0]
        out[1, i] = max(norm - explained, 1e-9 * norm)
