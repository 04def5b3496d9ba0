//! Totals that follow each device through time, whatever the order and the memory.

use priviot_error::Result;
use priviot_learn::{
    BLOCK_ROWS, Block, Clock, DAY, HOUR, Limits, Period, Rows, Visit,
    aggregate::{Aggregation, Figure, GroupBy, Key, Total},
    expression::{Binary, Program, Step, TimeOperator},
    oblivious::Mode,
};

struct Counted {
    blocks: Vec<Block>,
    scans: usize,
}

impl Rows for Counted {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        self.scans += 1;
        self.blocks.scan(visit)
    }
}

/// By day: the sum of the steps, and that of the spans. It returns them, and the number of scans.
fn by_day(rows: &[(u32, i64, f64)], memory_bytes: usize) -> (Vec<Vec<f64>>, usize) {
    let block = |rows: &[(u32, i64, f64)]| {
        let mut block = Block { rows: rows.len(), ..Block::new(1) };
        for (place, row) in rows.iter().enumerate() {
            (block.device[place], block.time[place], block.columns[0][place]) = *row;
        }
        block.keep_all();
        block
    };
    let mut program = Program::default();
    let [value, time, span] =
        [Step::Column(0), Step::Time, Step::Span].map(|step| program.push(step));
    let day = program.calendar(
        TimeOperator::Start(Period::of_length(DAY).unwrap()),
        &Clock::default(),
        time,
    );
    let previous = program.push(Step::Previous(value));
    let step = program.push(Step::Binary(Binary::Subtract, value, previous));
    let totals = vec![Total::Of(step, Figure::Sum), Total::Of(span, Figure::Sum)];
    let groupings = vec![GroupBy { keys: vec![Key { value: day, levels: None }], totals }];
    let mut rows = Counted { blocks: rows.chunks(BLOCK_ROWS).map(block).collect(), scans: 0 };
    let limits = Limits { memory_bytes, mode: Mode::Oblivious };
    (
        Aggregation { program, groupings }.groups(&mut rows, 1, limits).unwrap().remove(0).totals,
        rows.scans,
    )
}

#[test]
fn rows_in_any_order_give_the_totals_of_rows_in_order() {
    // Three devices count up every seven minutes, which is rarely at midnight.
    let reading =
        |number: i64| ((number % 3) as u32, number / 3 * 7 * HOUR / 60, (number / 3) as f64);
    let mut rows = Vec::from_iter((0..60_000).map(reading));
    let (in_order, scans) = by_day(&rows, 1 << 20);
    assert_eq!(scans, 1);
    assert_eq!(in_order[0].iter().sum::<f64>(), 3.0 * 19_999.0);
    assert_eq!(in_order[1][..90], [3.0 * DAY as f64; 90]);

    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    assert_eq!(by_day(&rows, 64 << 20), (in_order.clone(), 2));
    let (in_passes, scans) = by_day(&rows, 1 << 20);
    assert!(in_passes == in_order && scans > 5, "{scans}");
}
