use priviot_error::Code;
use priviot_learn::{
    Boosting, Fit, Forest, ModelKind, Parameters, Split, Training, oblivious::Mode,
};

use crate::{exact, fit, plane, try_fit};

fn trees(count: Option<u32>) -> Training {
    let boosting = Boosting { trees: count, ..Boosting::default() };
    Training { model: Some(ModelKind::Trees), boosting, split: Split::Sample(0.2), ..exact() }
}

fn forest(fit: &Fit) -> &Forest {
    let Parameters::Forest(forest) = &fit.parameters else { panic!("{fit:?} has no trees") };
    forest
}

#[test]
fn they_learn_from_a_missing_value_and_from_a_set_of_levels() {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |_| {
        let x = if random.u8(..4) == 0 { f64::NAN } else { random.f64() };
        let level = random.u8(..40);
        let y =
            if x.is_nan() { 5.0 } else { f64::from(x > 0.5) } + f64::from(level.is_multiple_of(3));
        [y, x, level.into()]
    };
    let model = fit("y,x,level", &Vec::from_iter((0..5_000).map(row)), &trees(Some(100)));
    assert_eq!(model.rows_missing, 0);
    assert!(model.holdout.as_ref().unwrap().metrics.r2 > Some(0.999));
    assert!(forest(&model).trees[0].branches.iter().any(|branch| branch.terms.len() > 10));
}

#[test]
fn they_are_the_same_on_any_number_of_threads() {
    let rows = plane(50_000);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        format!("{:?}", pool.install(|| fit("y,a,b", &rows, &trees(Some(10)))))
    });
    assert_eq!(one, three);
}

#[test]
fn they_stop_early_on_noise_and_go_on_where_rows_repeat() {
    let noise = Vec::from_iter(plane(1_000).into_iter().map(|[_, a, b, _]| [a, b]));
    assert!(forest(&fit("y,x", &noise, &trees(None))).trees.len() < 10);
    let repeats =
        Vec::from_iter((0..1_000).map(|row| [f64::from(row % 4 == 1), f64::from(row % 4)]));
    assert_eq!(fit("y,x", &repeats, &trees(None)).holdout.unwrap().metrics.accuracy, Some(1.0));
}

#[test]
fn one_wild_target_does_not_blind_them_to_the_others() {
    let mut rows =
        Vec::from_iter((0..4_000).map(|row| [f64::from(row % 50 < 25), f64::from(row % 50), 0.0]));
    rows.extend([[1e6, 0.0, 1.0], [-1e6, 0.0, 1.0]].repeat(20));
    let model = fit("y,x,is_wild", &rows, &Training { split: Split::None, ..trees(Some(100)) });
    let [[low, high]] = model.parameters.scores(&[[40.0, 10.0], [0.0; 2]])[..] else { panic!() };
    assert!(high - low > 0.3, "{low} {high}");
}

#[test]
fn they_have_no_oblivious_form_and_take_constant_features_or_none() {
    let rows = Vec::from_iter(plane(100).into_iter().map(|[y, ..]| [y, 1.0, f64::NAN]));
    assert_eq!(try_fit("y,a", &rows, &trees(None), Mode::Oblivious).unwrap_err().code, Code::Usage);
    for names in ["y", "y,a,b"] {
        assert!(forest(&fit(names, &rows, &trees(None))).trees.is_empty());
    }
}
