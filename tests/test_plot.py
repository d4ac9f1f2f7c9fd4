"""The pictures show the numbers of the models that they are drawn from."""

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastklr import (
    SVC,
    SVCCV,
    KernelLogisticRegression,
    KernelRidgeCV,
    LinearSVC,
    LogisticRegression,
    plot,
)

X, Y = make_moons(80, noise=0.25, random_state=0)


@pytest.fixture
def ax():
    return Figure().subplots()


def labelled(artists):
    return {artist.get_label(): artist for artist in artists}


def contour_points(ax):
    """The points on each level's lines."""
    return {
        float(level): path.vertices[path.codes != path.CLOSEPOLY]
        for each in ax.collections
        if isinstance(each, ContourSet) and not each.filled
        for level, path in zip(each.levels, each.get_paths(), strict=True)
        if len(path.vertices)
    }


@pytest.mark.parametrize("scaled", [False, True])
def test_boundary_margins_and_support_vectors(scaled, ax):
    svm = SVC(C=5)
    model = (make_pipeline(StandardScaler(), svm) if scaled else svm).fit(X, Y)
    assert plot.decision_boundary(model, X, Y, ax=ax) is ax
    lines = contour_points(ax)
    assert sorted(lines) == [-1, 0, 1]
    for level, points in lines.items():
        np.testing.assert_allclose(model.decision_function(points), level, atol=0.01)
    marks = labelled(ax.collections)
    for kind, rows in (("free", svm.free_support_), ("bounded", svm.bounded_support_)):
        np.testing.assert_array_equal(marks[f"{kind} support vectors"].get_offsets(), X[rows])


def test_other_rows_are_not_marked_as_support_vectors(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, Y)
    plot.decision_boundary(model, X[::-1], Y[::-1], ax=ax)
    assert not any("support" in label for label in labelled(ax.collections))


@pytest.mark.parametrize(("model", "levels"), [(LinearSVC(), 3), (LogisticRegression(), 1)])
def test_only_svms_have_margins(model, levels, ax):
    assert len(contour_points(plot.decision_boundary(model.fit(X, Y), X, Y, ax=ax))) == levels


@pytest.mark.parametrize("classes", [2, 3])
def test_probability_contours_of_a_frame_with_odd_labels(classes, ax):
    pandas = pytest.importorskip("pandas")
    points, y = make_blobs(90, centers=classes, random_state=0)
    frame, y = pandas.DataFrame(points, columns=["a", "b"]), np.array(["$\\x$", "_y", "z"])[y]
    model = KernelLogisticRegression(C=10).fit(frame, y)
    plot.probability_contours(model, frame, y, ax=ax).figure.draw_without_rendering()
    chances = model.predict_proba(pandas.DataFrame(contour_points(ax)[0.75], columns=["a", "b"]))
    np.testing.assert_allclose(chances[:, 1] if classes == 2 else chances.max(1), 0.75, atol=0.01)
    assert (ax.get_xlabel(), len(ax.get_legend().get_texts())) == ("a", classes)


@pytest.mark.parametrize("ours", [True, False])
def test_search_heatmap(ours, ax):
    Cs, gammas = [10.0, 0.1, 1.0], [0.1, 2.0]
    grid = {"svc__C": Cs, "svc__gamma": gammas}
    search = SVCCV(Cs=Cs, gammas=gammas) if ours else GridSearchCV(make_pipeline(SVC()), grid)
    image = plot.search_heatmap(search.fit(X, Y), ax=ax).images[0].get_array()
    results = search.cv_results_
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        C, gamma = (point[key] for key in sorted(point))
        assert image[gammas.index(gamma), sorted(Cs).index(C)] == score
    column, row = ax.lines[0].get_xydata()[0].astype(int)
    assert image[row, column] == search.best_score_


@pytest.mark.parametrize("model", [KernelLogisticRegression(C=100), LogisticRegression()])
def test_convergence(model, ax):
    gaps = plot.convergence(model.fit(X, Y), ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(gaps, model.gap_history_, atol=1e-15)
    assert gaps[-1] <= model.tol < gaps[0]


def test_platt_sigmoid_is_the_models(ax):
    svm = SVC(probability=True).fit(X, Y)
    plot.platt_sigmoid(svm, X, Y, ax=ax)
    (curve,) = (line for line in ax.lines if line.get_label().startswith("Platt"))
    drawn = np.interp(svm.raw_decision_function(X), *curve.get_data())
    np.testing.assert_allclose(drawn, svm.predict_proba(X)[:, 1], atol=1e-3)


def test_convex_losses_bound_the_step_and_touch_it(ax):
    _, *convex = plot.losses(ax=ax).lines
    assert len(convex) == 2
    for margins, values in (line.get_data() for line in convex):
        assert (values >= (margins < 0)).all()
        assert np.interp(0, margins, values) == pytest.approx(1)


def test_unsuitable_models_are_refused(ax):
    svm = SVC().fit(X, Y)
    with pytest.raises(NotFittedError):
        plot.decision_boundary(SVC(), X, Y, ax=ax)
    with pytest.raises(ValueError, match="2 features"):
        plot.decision_boundary(svm, np.hstack([X, X]), Y, ax=ax)
    for draw in (plot.probability_contours, plot.platt_sigmoid):
        with pytest.raises(ValueError, match="probability=True"):
            draw(svm, X, Y, ax=ax)
    with pytest.raises(ValueError, match="cv_results_"):
        plot.search_heatmap(svm, ax=ax)


def test_search_heatmap_of_ridge_is_over_alpha(ax):
    search = KernelRidgeCV(alphas=[0.1, 1.0], gammas=[0.5]).fit(X, X[:, 0])
    assert plot.search_heatmap(search, ax=ax).get_xlabel() == "alpha"
    assert ax.images[0].get_array().max() == search.best_score_
