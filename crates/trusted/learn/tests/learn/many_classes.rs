use priviot_error::Code;
use priviot_learn::{
    ClassWeights, Goal, ModelKind, Parameters, Split, Training, Wanted, oblivious::Mode,
};

use crate::{assert_close, exact, fit, line, plane, try_fit, warnings};

fn of_kind(kind: ModelKind) -> Training {
    Training { model: Some(kind), goal: Goal::Class, ..exact() }
}

#[test]
fn with_one_bool_the_probabilities_are_the_shares_of_its_rows() {
    let counts = [[10, 30, 60], [50, 25, 25]];
    let mut rows = Vec::new();
    for (x, counts) in counts.iter().enumerate() {
        for (class, count) in [-1.5, 2.0, 7.0].into_iter().zip(counts) {
            rows.extend(vec![[class, x as f64]; *count]);
        }
    }
    let model = fit("y,x", &rows, &of_kind(ModelKind::Logistic));
    assert!(matches!(model.parameters, Parameters::Lines(_)) && warnings(&model).is_empty());
    for (x, counts) in counts.iter().enumerate() {
        let odds = Vec::from_iter(
            model.parameters.scores(&[[x as f64]]).iter().map(|[score]| score.exp()),
        );
        for (own, count) in odds.iter().zip(counts) {
            assert_close(own / odds.iter().sum::<f64>(), *count as f64 / 100.0, 1e-9);
        }
    }
    assert_eq!(model.training.confusion, [[50.0, 0.0, 10.0], [25.0, 0.0, 30.0], [25.0, 0.0, 60.0]]);
    assert_close(
        model.training.metrics.macro_f1.unwrap(),
        (100.0 / 160.0 + 120.0 / 185.0) / 3.0,
        1e-12,
    );
    assert_close(model.training.baseline.accuracy.unwrap(), 85.0 / 200.0, 1e-12);
}

#[test]
fn each_kind_of_classifier_tells_five_bands_apart() {
    let rows =
        Vec::from_iter(plane(3_000).into_iter().map(|[_, a, b, _]| [(a / 2.0).floor(), a, b]));
    for kind in [ModelKind::Logistic, ModelKind::Mlp, ModelKind::Trees] {
        let training = Training { split: Split::Sample(0.2), units: Some(16), ..of_kind(kind) };
        let model = fit("y,a,b", &rows, &training);
        assert!(model.holdout.as_ref().unwrap().metrics.macro_f1 > Some(0.96), "{kind:?}");
        assert_eq!(warnings(&model).contains(&"separation"), kind == ModelKind::Logistic);
    }
}

#[test]
fn too_many_classes_are_refused() {
    let refusal = try_fit("y,a,b,c", &plane(300), &of_kind(ModelKind::Logistic), Mode::Oblivious)
        .unwrap_err();
    assert!(refusal.code == Code::NoResult && refusal.cause.contains("more than 100 values"));
}

#[test]
fn a_class_of_weight_three_counts_as_its_rows_thrice() {
    let rows = Vec::from_iter(plane(400).into_iter().map(|[_, a, b, high]| [high, a, b]));
    let thrice = Vec::from_iter(rows.iter().flat_map(|row| vec![*row; 1 + 2 * row[0] as usize]));
    let class_weights = ClassWeights::Given(vec![("1".into(), 3.0)]);
    let weighted = fit("y,a,b", &rows, &Training { class_weights, ..exact() });
    let repeated = fit("y,a,b", &thrice, &exact());
    assert_close(line(&weighted).intercept, line(&repeated).intercept, 1e-8);
    assert_close(line(&weighted).coefficients[0], line(&repeated).coefficients[0], 1e-8);
    assert!(weighted.uncertainty.is_none());
}

#[test]
fn a_threshold_just_reaches_what_is_wanted() {
    let rows = Vec::from_iter(plane(2_000).into_iter().map(|[_, a, b, high]| [high, a, b]));
    let held_out = |wanted| {
        let training = Training { split: Split::Sample(0.5), wanted: Some(wanted), ..exact() };
        fit("y,a,b", &rows, &training).holdout.unwrap()
    };
    let [misses, hits] = held_out(Wanted::Recall(0.97)).confusion[1][..] else { panic!() };
    assert_eq!(hits, (0.97 * (misses + hits)).ceil());
    let precise = held_out(Wanted::Precision(0.97)).metrics;
    assert!(
        (0.97..0.975).contains(&precise.precision.unwrap()) && precise.recall > Some(0.4),
        "{precise:?}"
    );
}

#[test]
fn intervals_cover_their_share_and_folds_learn_only_from_the_past() {
    let training =
        Training { split: Split::Latest(0.5), interval: Some(0.8), folds: Some(4), ..exact() };
    let model = fit("y,a,b", &plane(20_000), &training);
    let interval = model.interval.unwrap();
    // The noise is even from -0.05 to 0.05.
    assert_close(interval.half_width, 0.04, 0.03);
    assert!((interval.coverage - 0.8).abs() < 0.03 && interval.rows == 5_000, "{interval:?}");
    let folds = model.folds.iter().map(|fold| (fold.start, fold.training_rows, fold.scores.rows));
    assert!(folds.eq([2_000, 4_000, 6_000, 8_000].map(|rows| (rows as i64, rows, 2_000))));
}
