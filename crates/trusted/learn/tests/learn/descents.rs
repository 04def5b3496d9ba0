use priviot_learn::{Fit, ModelKind, Solver, Split, Training};

use crate::{assert_close, exact, fit, plane, ridge, warnings};

fn loss(fit: &Fit) -> f64 {
    fit.training.metrics.rmse.or(fit.training.metrics.log_loss).unwrap()
}

#[test]
fn a_descent_over_sorted_rows_reaches_the_exact_loss_or_says_that_it_has_not() {
    let mut numbers = plane(3000);
    numbers.sort_by(|one, other| one[1].total_cmp(&other[1]));
    let classes = Vec::from_iter(numbers.iter().map(|&[y, a, b, high]| [high, a, b, y]));
    for (rows, training) in [(&numbers, exact()), (&classes, exact()), (&numbers, ridge(50.0))] {
        let descent = fit("y,a,b", rows, &Training { solver: Solver::Sgd, ..training.clone() });
        assert_close(loss(&descent), loss(&fit("y,a,b", rows, &training)), 0.004);
        assert!(!warnings(&descent).contains(&"not_converged"));
    }
    let hasty = Training { solver: Solver::Sgd, epochs: Some(1), ..exact() };
    assert!(warnings(&fit("y,a,b,high", &numbers, &hasty)).contains(&"not_converged"));
}

#[test]
fn a_perceptron_learns_what_no_line_can() {
    let straight = Training { split: Split::Sample(0.2), ..exact() };
    let perceptron = Training {
        model: Some(ModelKind::Mlp),
        units: Some(20),
        epochs: Some(100),
        ..straight.clone()
    };
    for target in [|product| 100.0 * product, |product| f64::from(product > 0.0)] {
        let mut random = fastrand::Rng::with_seed(1);
        let row = |_| {
            let a = random.f64() - 0.5;
            let b = random.f64() - 0.5;
            [target(a * b), a, b]
        };
        let rows = Vec::from_iter((0..2000).map(row));
        let score = |training| {
            let metrics = fit("y,a,b", &rows, training).holdout.unwrap().metrics;
            metrics.r2.or(metrics.auc).unwrap()
        };
        assert!(score(&straight) < 0.6 && score(&perceptron) > 0.97);
    }
}

#[test]
fn each_kind_of_model_predicts_what_its_training_scored() {
    let rows = Vec::from_iter(plane(300).into_iter().map(|[_, a, b, high]| [high, a, b]));
    for &kind in ModelKind::ALL {
        let model =
            fit("y,a,b", &rows, &Training { model: Some(kind), epochs: Some(20), ..exact() });
        let formula = &model.parameters;
        assert!(formula.fits(2) && !formula.fits(0));
        let scores =
            rows.iter().map(|[y, terms @ ..]| (y, formula.scores(&terms.map(|term| [term]))[0][0]));
        let found = if model.classes.is_some() {
            scores.map(|(y, score)| score.exp().ln_1p() - y * score).sum::<f64>() / 300.0
        } else {
            (scores.map(|(y, score)| (y - score).powi(2)).sum::<f64>() / 300.0).sqrt()
        };
        assert_close(found, loss(&model), 1e-10);
    }
}
