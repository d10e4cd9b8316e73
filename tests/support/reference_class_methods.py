"""Reference implementations of the class-level methods' equations, in NumPy and SciPy.

Each `score_<method>` takes training features `x` [N, D], zero-based labels `y`, the seen and unseen
class vectors `s` and `u` (one array per source), and `test` features. It returns the test scores.
"""

import numpy as np
from scipy.linalg import solve_sylvester
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax


def normalise_rows(x):
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def concatenate_sources(sources):
    return normalise_rows(np.hstack([normalise_rows(source) for source in sources]))


def compute_class_means(x, labels, count):
    return np.array([x[labels == c].mean(0) if c in labels else 0 * x[0] for c in range(count)])


def find_simplex_minimum(gram):
    """Minimise xᵀ·gram·x on the simplex by enumerating the stationary point of each face."""
    size, points = len(gram), []
    for face in range(1, 2**size):
        support = [index for index in range(size) if face >> index & 1]
        system = np.block(
            [
                [gram[np.ix_(support, support)], np.ones((len(support), 1))],
                [np.ones(len(support)), 0],
            ]
        )
        point = np.zeros(size)
        point[support] = np.linalg.lstsq(system, np.eye(len(support) + 1)[-1])[0][:-1]
        points += [point] * bool(point.min() >= 0 and np.isclose(point.sum(), 1))
    return min(points, key=lambda point: point @ gram @ point)


def score_cla(x, y, s, u, test, sigma, lam, iterations, delta=0.1, unseen_structure=False):
    x, test, hot = normalise_rows(x), normalise_rows(test), np.eye(y.max() + 1)[y].T
    seen = [*map(normalise_rows, s), normalise_rows(compute_class_means(x, y, len(hot)))]
    distances = [np.sort(cdist(z, z, "sqeuclidean")[~np.eye(len(z), dtype=bool)]) for z in seen]

    def compute_similarity(space, a, b):
        return np.exp(
            -sigma * cdist(a, b, "sqeuclidean") / distances[space][len(distances[space]) // 2 - 1]
        )

    def compute_eq_6(space, a, b):
        return compute_similarity(space, a, b) / compute_similarity(space, a, b).sum()

    w_s = sum(compute_eq_6(i, z, z) for i, z in enumerate(seen)) / len(seen)
    q = solve_sylvester(hot @ hot.T, lam * x.T @ x, (1 + lam) * hot @ x)
    a_s, unseen = np.linalg.pinv(w_s.T, 1e-10) @ q, [normalise_rows(z) for z in u]
    w_su = sum(
        compute_similarity(i, seen[i], z) / compute_similarity(i, seen[i], seen[i]).sum()
        for i, z in enumerate(unseen)
    )
    w_su, w_u = (
        w_su / len(seen),
        sum(compute_eq_6(i, z, z) for i, z in enumerate(unseen)) / len(unseen),
    )

    def compute_scores():
        return test @ a_s.T @ w_su @ (len(w_u) * w_u if unseen_structure else np.eye(len(w_u)))

    for _ in range(iterations):
        spaces = [
            *unseen,
            normalise_rows(compute_class_means(test, compute_scores().argmax(1), len(w_u))),
        ]
        among = np.array([compute_eq_6(i, z, z) for i, z in enumerate(spaces)])
        across = np.array([compute_eq_6(i, seen[i], z) for i, z in enumerate(spaces)])
        signs = np.append(np.ones(len(unseen)), -1)[:, None]
        p_u, p_su = (signs * block.reshape(len(block), -1) for block in (among, across))
        gram = p_u @ p_u.T + delta * p_su @ p_su.T
        gamma = find_simplex_minimum(gram / gram.max())
        w_u, w_su = np.tensordot(gamma, among, 1), np.tensordot(gamma, across, 1)
    return compute_scores()


def score_kmeans(x, y, s, u, test, sigma, lam, iterations):
    scores = score_cla(x, y, s, u, test, sigma, lam, 0)
    fallback_centres = normalise_rows(test)[scores.argmax(0)]
    for _ in range(iterations):
        centres = compute_class_means(normalise_rows(test), scores.argmax(1), scores.shape[1])
        centres = np.where(centres.any(1, keepdims=True), centres, fallback_centres)
        scores = (1 - cdist(normalise_rows(test), centres, "sqeuclidean")) / 2
    return scores


def solve_bilinear_map(x, targets, s, gamma, lam):
    left = np.linalg.inv(x.T @ x + gamma * np.eye(x.shape[1]))
    return left @ x.T @ targets @ s @ np.linalg.inv(s.T @ s + lam * np.eye(s.shape[1]))


def score_eszsl(x, y, s, u, test, gamma, lam):
    hot = np.eye(y.max() + 1)[y]
    return (
        normalise_rows(test)
        @ solve_bilinear_map(normalise_rows(x), hot, concatenate_sources(s), gamma, lam)
        @ concatenate_sources(u).T
    )


def score_sae(x, y, s, u, test, lam, direction):
    x, s, u = normalise_rows(x), concatenate_sources(s)[y], concatenate_sources(u)
    w = solve_sylvester(s.T @ s, lam * x.T @ x, (1 + lam) * s.T @ x)
    return 1 - (
        cdist(test, u @ w, "cosine") if direction == "s-to-v" else cdist(test @ w.T, u, "cosine")
    )


def fit_one_vs_rest(x, y, lam):
    signs = 2 * np.eye(y.max() + 1)[y] - 1

    def compute_objective(flat):
        w = flat.reshape(-1, x.shape[1])
        slack = np.maximum(0, 1 - signs * (x @ w.T))
        gradient = -2 * (signs * slack).T @ x / slack.size + lam * w
        return (slack**2).mean() + lam / 2 * flat @ flat, gradient.ravel()

    start = np.zeros(signs.shape[1] * x.shape[1])
    solution = minimize(compute_objective, start, jac=True, method="L-BFGS-B", tol=1e-15)
    return solution.x.reshape(-1, x.shape[1])


def compute_rbf_weights(a, b, sharpness):
    return softmax(-sharpness * cdist(a, b, "sqeuclidean"), 1)


def score_sync(x, y, s, u, test, log2_lam, sigma):
    s, u = concatenate_sources(s), concatenate_sources(u)
    distances = np.sort(cdist(s, s, "sqeuclidean")[~np.eye(len(s), dtype=bool)])
    sigma /= distances[len(distances) // 2 - 1]
    phantoms = np.linalg.pinv(compute_rbf_weights(s, s, sigma)) @ fit_one_vs_rest(
        normalise_rows(x), y, 2**log2_lam
    )
    return normalise_rows(test) @ (compute_rbf_weights(u, s, sigma) @ phantoms).T


def score_sp(x, y, s, u, test, log2_lam, sigma, iterations):
    x, test = normalise_rows(x), normalise_rows(test)
    among_seen = np.mean(
        [compute_rbf_weights(normalise_rows(z), normalise_rows(z), sigma) for z in s], 0
    )
    semantic = np.mean(
        [
            compute_rbf_weights(normalise_rows(a), normalise_rows(b), sigma)
            for a, b in zip(u, s, strict=True)
        ],
        0,
    )
    phantoms, mixed = np.linalg.pinv(among_seen) @ fit_one_vs_rest(x, y, 2**log2_lam), semantic
    for _ in range(iterations):
        unseen_means = compute_class_means(
            test, (test @ (mixed @ phantoms).T).argmax(1), len(semantic)
        )
        visual = compute_rbf_weights(
            unseen_means, compute_class_means(x, y, len(among_seen)), sigma
        )
        mixed = (
            compute_rbf_weights(unseen_means, unseen_means, sigma) @ semantic + semantic + visual
        ) / 3
    return test @ (mixed @ phantoms).T


def score_dmap(x, y, s, u, test, gamma, lam, centre, iterations, members):
    def scale_features(fitted, other):
        max_deviation = np.abs(fitted - fitted.mean(0)).max(0)
        return (fitted - fitted.mean(0)) / max_deviation, (other - fitted.mean(0)) / max_deviation

    (x, test), s, u = scale_features(x, test), concatenate_sources(s), concatenate_sources(u)
    for _ in range(iterations + 1):
        s, u = map(normalise_rows, scale_features(s, u) if centre else (s, u))
        u = normalise_rows(np.linalg.solve(s @ s.T + 1e-4 * np.eye(len(s)), s @ u.T).T @ s)
        signs = 2 * np.eye(len(s))[y] - 1
        mapped = test @ solve_bilinear_map(x, signs, (s - s.min()) / np.ptp(s), gamma, lam)
        scores, cosines = mapped @ u.T, normalise_rows(mapped) @ u.T
        ranks = [
            assigned[:members]
            if len(assigned := order[cosines.argmax(1)[order] == c])
            else order[:100]
            for c, order in enumerate(np.argsort(-cosines, 0).T)
        ]
        s, u = (
            compute_class_means(x, y, len(s)),
            np.array([test[indices].mean(0) for indices in ranks]),
        )
    return scores


def compute_per_class_accuracy(scores, labels, k, classes):
    """Mean top-`k` accuracy over `classes`, in percent. The lower class index wins a tie."""
    hits = (np.argsort(-scores, 1, kind="stable")[:, :k] == labels[:, None]).any(1)
    return 100 * np.mean([hits[labels == c].mean() for c in classes])
