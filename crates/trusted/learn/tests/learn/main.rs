//! Models on small, awkward data whose right answer is known.

mod classifiers;
mod descents;
mod least_squares;
mod many_classes;
mod sequences;
mod trees;

use priviot_learn::{
    BLOCK_ROWS, Block, Column, ColumnKind, Fit, Limits, Line, Parameters, Training,
    oblivious::Mode, train,
};

/// The first of `names` is the target.
fn fit<R: AsRef<[f64]>>(names: &str, rows: &[R], training: &Training) -> Fit {
    let modes =
        [Mode::Plain, Mode::Oblivious].into_iter().filter(|own| training.check_mode(*own).is_ok());
    let mut fits = Vec::from_iter(modes.map(|mode| try_fit(names, rows, training, mode).unwrap()));
    assert_eq!(format!("{:?}", fits.first()), format!("{:?}", fits.last()));
    fits.remove(0)
}

fn try_fit<R: AsRef<[f64]>>(
    names: &str,
    rows: &[R],
    training: &Training,
    mode: Mode,
) -> priviot_error::Result<Fit> {
    let column = |name: &str| match name {
        "level" => Column::new(
            name,
            ColumnKind::Category((0..40).map(|own| format!("{own:02}")).collect()),
        ),
        _ => Column::new(name, ColumnKind::Number),
    };
    let columns = Vec::from_iter(names.split(',').map(column));
    let mut blocks = Vec::new();
    for (number, rows) in (0..).zip(rows.chunks(BLOCK_ROWS)) {
        let mut block = Block { number, rows: rows.len(), ..Block::new(columns.len()) };
        for (place, row) in rows.iter().enumerate() {
            block.time[place] = (number as usize * BLOCK_ROWS + place) as i64;
            for (column, value) in block.columns.iter_mut().zip(row.as_ref()) {
                column[place] = *value;
            }
        }
        block.keep_all();
        blocks.push(block);
    }
    train(&mut blocks, &columns, training, Limits { memory_bytes: 64 << 20, mode })
}

fn exact() -> Training {
    Training::default()
}

fn ridge(l2: f64) -> Training {
    Training { l2, ..exact() }
}

fn line(fit: &Fit) -> &Line {
    let Parameters::Linear(line) = &fit.parameters else { panic!("{fit:?} is no line") };
    line
}

fn warnings(fit: &Fit) -> Vec<&str> {
    fit.warnings.iter().map(|warning| warning.code.name()).collect()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, relative: f64) {
    assert!((found - expected).abs() <= relative * expected.abs(), "{found} is not {expected}");
}

/// `y = 1 + 2a - 3b` with a little noise, `a`, `b`, and a class that leans on `a`.
fn plane(rows: usize) -> Vec<[f64; 4]> {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |_| {
        let a = random.f64() * 10.0;
        let b = random.f64();
        let high = random.f64() < 1.0 / (1.0 + (5.0 - a).exp());
        [1.0 + 2.0 * a - 3.0 * b + 0.1 * (random.f64() - 0.5), a, b, high.into()]
    };
    (0..rows).map(row).collect()
}
