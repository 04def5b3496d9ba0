use crate::{assert_close, exact, fit, line, plane, ridge, warnings};

#[test]
fn collinear_and_constant_columns_are_named() {
    const NAMES: &str = "y,celsius,fahrenheit,fixed";
    let table = |digits: i32| {
        let scale = 10_f64.powi(digits);
        let row = |index: i32| {
            let celsius = f64::from(15_000 + index * 37 % 101 * 137) / 1e3;
            let fahrenheit = ((celsius * 1.8 + 32.0) * scale).round() / scale;
            [f64::from(index * 7919 % 13), celsius, fahrenheit, 0.1]
        };
        Vec::from_iter((0..60).map(row))
    };
    for (digits, dropped) in [(6, &["fahrenheit", "fixed"][..]), (1, &["fixed"])] {
        let model = fit(NAMES, &table(digits), &exact());
        assert_eq!(model.dropped, dropped);
        let mut collinear =
            model.warnings.iter().filter(|warning| warning.code.name() == "collinear");
        assert!(collinear.any(|warning| {
            ["celsius", "fahrenheit"].iter().all(|name| warning.message.to_string().contains(name))
        }));
    }
    let penalised = fit(NAMES, &table(6), &ridge(1.0));
    let [celsius, fahrenheit, fixed] = line(&penalised).coefficients[..] else {
        panic!("a penalised fit drops nothing");
    };
    assert_eq!(fixed, 0.0);
    assert_close(celsius, 1.8 * fahrenheit, 1e-9);
}

#[test]
fn a_ridge_penalty_shrinks_as_on_standardised_features() {
    let rows = [[2.0, 1.0], [4.0, 2.0], [5.0, 3.0], [4.0, 4.0], [5.0, 5.0]];
    assert_close(line(&fit("y,x", &rows, &ridge(3.0))).coefficients[0], 0.6 * 5.0 / 8.0, 1e-14);
}

#[test]
fn a_unix_time_beside_a_tiny_feature_loses_no_digits() {
    let row = |index: i32| {
        let seconds = f64::from(index * 60);
        let tiny = f64::from(index * 37 % 64) / 65_536.0;
        [seconds / 1024.0 + 4096.0 * tiny, 1.7e9 + seconds, tiny]
    };
    let model = fit("y,uptime,tiny", &Vec::from_iter((0..500).map(row)), &exact());
    assert_close(line(&model).coefficients[0], 1.0 / 1024.0, 1e-13);
    assert_close(line(&model).coefficients[1], 4096.0, 1e-12);
    assert_eq!(warnings(&model), [""; 0]);
}

#[test]
fn polynomials_are_exact_or_say_that_they_are_ill_conditioned() {
    for (degree, start) in (5..=10).flat_map(|degree| [(degree, 0_i64), (degree, 15)]) {
        let row = |x: i64| {
            let mut row = Vec::from_iter((0..=degree).map(|power| x.pow(power) as f64));
            row[0] = row.iter().sum();
            row
        };
        let features: String = (1..=degree).map(|power| format!(",x{power}")).collect();
        let rows = Vec::from_iter((start..start + 21).map(row));
        let model = fit(&format!("y{features}"), &rows, &exact());
        let mut estimates = line(&model).coefficients.iter().chain([&line(&model).intercept]);
        let is_exact =
            estimates.all(|estimate| (estimate - 1.0).abs() < 1e-11) && model.dropped.is_empty();
        let is_excused = degree > 6 && warnings(&model).contains(&"ill_conditioned");
        assert!(is_exact || is_excused, "{degree} {start} {model:?}");
    }
}

#[test]
fn counters_ids_and_autocorrelation_are_warned_of() {
    let row = |index: i32| {
        let wave = (f64::from(index) / 9.0).sin();
        [wave, index.into(), (index * 53 % 17).into(), (index * 31 % 19).into()]
    };
    let model = fit("y,n,tag_id,x", &Vec::from_iter((0..200).map(row)), &exact());
    assert_eq!(warnings(&model), ["identifier", "identifier", "autocorrelated"]);
    assert_eq!(warnings(&fit("y,a,b,high", &plane(200), &exact())), [""; 0]);
}
