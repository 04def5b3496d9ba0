use priviot_learn::{Fit, Solver, Training};

use crate::{assert_close, exact, fit, line, ridge, warnings};

/// With `x` counting from 1, and then a positive row at `outlier`, if there is one.
fn along_x(classes: &[u8], outlier: Option<f64>) -> Vec<[f64; 2]> {
    let rows = classes.iter().zip(1..).map(|(&class, x)| [class.into(), f64::from(x)]);
    rows.chain(outlier.map(|x| [1.0, x])).collect()
}

fn slope(fit: &Fit) -> f64 {
    line(fit).coefficients[0]
}

#[test]
fn separable_classes_give_a_warning_and_a_finite_fit() {
    let wholly = along_x(&[0, 0, 1, 1], None);
    let partly = [[0, 1, 0], [1, 2, 0], [0, 3, 0], [1, 4, 0], [1, 2, 1], [1, 3, 1]];
    for model in [
        fit("y,x", &wholly, &exact()),
        fit("y,x", &wholly, &Training { solver: Solver::Sgd, ..exact() }),
        fit("y,x,g", &partly.map(|row| row.map(f64::from)), &exact()),
    ] {
        assert_eq!(warnings(&model), ["separation"]);
        assert!(model.uncertainty.is_none() && (0.1..100.0).contains(&slope(&model)), "{model:?}");
    }
}

#[test]
fn several_separating_features_give_a_modest_fit() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let row = |_| {
            let faults = [40, 90, 150, 400].map(|odds| f64::from(random.u32(..odds) == 0));
            let x = random.f64();
            let fails = faults.contains(&1.0) || random.f64() < 0.004 * x;
            [&[fails.into()], &faults[..], &[x]].concat()
        };
        let rows = Vec::from_iter((0..3_000).map(row));
        let [model, penalised] = [exact(), ridge(0.01)].map(|how| fit("y,a,b,c,d,x", &rows, &how));
        assert!(warnings(&model) == ["separation"] && model.uncertainty.is_none(), "{model:?}");
        for (found, expected) in
            line(&model).coefficients.iter().zip(&line(&penalised).coefficients)
        {
            assert_close(*found, *expected, 1e-12);
        }
    }
}

#[test]
fn a_rare_class_is_no_separation() {
    let counts = [([0.0, 0.0], 30_000), ([1.0, 0.0], 2), ([0.0, 1.0], 1), ([1.0, 1.0], 19)];
    let rows = counts.map(|(row, count)| vec![row; count]).concat();
    assert_close(slope(&fit("y,x", &rows, &exact())), (19.0 * 15_000_f64).ln(), 1e-9);
}

#[test]
fn a_far_outlier_is_no_separation() {
    let with = |outlier| fit("y,x", &along_x(&[0, 1, 0, 1, 1], outlier), &exact());
    assert_eq!(warnings(&with(Some(1e4))), [""; 0]);
    for outlier in [1e5, 1e6, 1e7] {
        assert_close(slope(&with(Some(outlier))), slope(&with(None)), 1e-4);
    }
}
