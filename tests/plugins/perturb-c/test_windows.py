import numpy as np
import pytest
import spectracage as sc
import spectracage_perturb_c as pc


def windows(features, **given):
    """With the identity as the model, the values are the windows themselves."""
    return sc.explain(lambda X: X, np.zeros(features), sigma=1, **given).values


def test_the_full_width_at_half_maximum_is_half_of_epsilon():
    np.testing.assert_allclose(windows(21, epsilon=12)[10, [7, 10, 13]], [0.5, 1, 0.5])


@pytest.mark.parametrize("order", [1, -1])
def test_a_width_in_axis_units_follows_an_uneven_grid(order):
    axis = np.geomspace(1, 5, 30)[::order]
    exact = 0.5 ** ((axis - axis[:, None]) / 0.2) ** 2
    np.testing.assert_allclose(windows(30, axis=axis, fwhm=0.4), exact, atol=1e-12)


@pytest.mark.parametrize(
    ("given", "runs"),
    [
        ({"axis": [1, 2, 3, 4, 20, 21, 22, 23]}, "aaaabbbb"),
        ({"axis": [23, 22, 21, 4, 3, 2, 1, 0]}, "aaabbbbb"),
        ({"axis": [1, 2, 3, 4, 3.5, 4.5, 5.5, 6.5]}, "aaaabbbb"),
        ({"axis": [1, 2, 3, 4, 5, 6, 7, 50]}, "aaaaaaab"),
        ({"axis": [1, 2, 3, 4, 14, 24, 34, 44]}, "aaaaaaaa"),
        ({"axis": [np.nan, 1, 2, 3, 4, 5, np.nan, np.nan]}, "abbbbbcd"),
        ({"axis": [np.nan] * 8}, "abcdefgh"),
        ({"blocks": list("xxxyyxxx")}, "aaabbccc"),
    ],
)
def test_a_window_stays_in_its_run(given, runs):
    runs = np.array(list(runs))
    np.testing.assert_equal(windows(8, epsilon=40, **given) > 0, runs == runs[:, None])


def test_the_grid_may_come_from_the_background_but_must_match(linear):
    background = sc.Dataset(linear.background, axis=np.arange(20), axis_unit="nm")
    assert sc.explain(linear.f, linear.x, background=background).axis_unit == "nm"
    with pytest.raises(sc.DataError, match="axis of x does not match"):
        sc.explain(linear.f, linear.x, background=background, axis=np.arange(20) + 1)


@pytest.fixture(scope="module")
def correlated():
    bins = np.arange(60)
    covariance = np.exp(-16 * np.log(2) * (bins - bins[:, None]) ** 2 / 14**2)
    return np.random.default_rng(0).multivariate_normal(np.zeros(60), covariance, 1500)


def test_the_width_is_recovered_and_odd_bins_are_reported(correlated):
    X = correlated.copy()
    assert not len(pc.fit_width(X).poor)
    X[:, 30] = np.random.default_rng(1).normal(size=len(X))
    fit = pc.fit_width(X)
    assert fit.epsilon == pytest.approx(14, rel=0.05)
    assert fit.misfit.argmax() == 30
    assert fit.to_frame()["poor"][30]
    found = sc.explain(lambda X: X[:, 0], X[0], background=X, epsilon="fit")
    assert found.info["epsilon"] == fit.epsilon


def test_normalising_takes_out_a_common_level(correlated):
    X = correlated + 30 * np.random.default_rng(1).normal(size=(len(correlated), 1))
    assert "normalise=True" in pc.fit_width(X).summary()
    assert pc.fit_width(X, normalise=True).epsilon == pytest.approx(14, rel=0.15)


@pytest.mark.parametrize("X", [np.ones((10, 4)), np.eye(3), np.full((10, 4), np.nan)])
def test_spectra_that_give_no_width_are_refused(X):
    with pytest.raises(sc.DataError, match="et epsilon"):
        pc.fit_width(X)


def test_a_scan_gives_each_width(linear):
    scan = pc.scan_widths(linear.f, linear.x, epsilon=[2, 9], sigma=1)
    np.testing.assert_allclose(scan.values[1], linear.windows(9) @ linear.weights)
    assert scan.to_frame().shape == (40, 3)


def test_an_axis_that_is_changed_in_place_gets_new_windows():
    axis = np.arange(8.0)
    assert windows(8, axis=axis)[3, 4] == pytest.approx(0.5)
    axis[4:] += 100
    assert windows(8, axis=axis)[3, 4] == 0
