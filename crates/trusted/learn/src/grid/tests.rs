use super::*;
use crate::{BLOCK_ROWS, Block, Clock, oblivious::Mode};

const HOUR: i64 = 3_600_000_000;
const START: i64 = 480_000 * HOUR;
const LIMITS: Limits = Limits { memory_bytes: 1 << 20, mode: Mode::Oblivious };

/// Of a device, a time and a value each.
fn blocks(readings: &[(u32, i64, f64)]) -> Vec<Block> {
    let block = |readings: &[(u32, i64, f64)]| {
        let mut block = Block::new(1);
        block.rows = readings.len();
        for (row, reading) in readings.iter().enumerate() {
            (block.device[row], block.time[row], block.columns[0][row]) = *reading;
        }
        block
    };
    readings.chunks(BLOCK_ROWS).map(block).collect()
}

fn read() -> [Column; 1] {
    [Column::new("x", ColumnKind::Number)]
}

fn random_grid(random: &mut fastrand::Rng) -> Grid {
    use Aggregate::*;
    let series = |device| Series {
        column: 0,
        devices: device..device + 1 + device % 2,
        label: None,
        filtered: false,
        aggregate: random.choice([Mean, Last, Min, Max, Sum]).unwrap(),
        window: random
            .choice([Rolling::Mean, Rolling::Min, Rolling::Max, Rolling::Diff])
            .filter(|_| device == 2)
            .map(|rolling| Window { rolling, periods: 3 }),
    };
    let series = (0..3).map(series).collect();
    let offsets = vec![(START + 100 * HOUR, 7_200), (START + 300 * HOUR, 3_600)];
    let every = random.choice([HOUR / 2, HOUR, 7 * HOUR, 24 * HOUR]).unwrap();
    Grid {
        calendar: Calendar {
            every,
            nearest: random.bool(),
            clock: Clock { standard_offset: 3_600, offsets },
        },
        series,
        target: "x".into(),
        horizon: random.u32(..4),
        fill: random.u32(..3),
        features: (0..4)
            .map(|index| Lagged {
                name: format!("f{index}"),
                series: index % 3,
                periods: random.u32(..3),
                is_carried: false,
                is_optional: false,
            })
            .collect(),
        is_automatic: false,
        yesterday_lag: None,
        calendar_features: vec![("hour".into(), CalendarFeature::Hour)],
        times: i64::MIN..i64::MAX,
        future: START + 9_000 * HOUR,
    }
}

fn random_readings(random: &mut fastrand::Rng, times: Range<i64>) -> Vec<(u32, i64, f64)> {
    (0..3_000).map(|_| (random.u32(..3), random.i64(times.clone()), random.f64())).collect()
}

#[test]
fn readings_after_a_cut_off_never_change_a_feature_before_it() {
    let mut compared = 0;
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let grid = random_grid(random);
        let cut_off = START + random.i64(100 * HOUR..400 * HOUR);
        let readings = random_readings(random, START..START + 500 * HOUR);
        let mut changed =
            Vec::from_iter(readings.iter().copied().filter(|reading| reading.1 < cut_off));
        for reading in random_readings(random, cut_off..cut_off + 30 * HOUR) {
            changed.insert(random.usize(..=changed.len()), reading);
        }
        let ended = i64::MIN..grid.calendar.period(cut_off);
        let [before, after] = [readings, changed].map(|readings| {
            let report =
                grid.newest(&mut blocks(&readings), &read(), ended.clone(), usize::MAX, LIMITS);
            Vec::from_iter(
                report.unwrap().newest().map(|(period, values)| (period, values.to_vec())),
            )
        });
        assert_eq!(before, after, "seed {seed}");
        compared += before.len();
    }
    assert!(compared > 10_000);
}

#[test]
fn a_model_learns_nothing_from_readings_after_its_first_held_out_period() {
    for seed in 0..20 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let grid = Grid { horizon: 3, calendar_features: vec![], ..random_grid(random) };
        let mut readings = random_readings(random, START..START + 900 * HOUR);
        let train = |readings: &[_]| {
            let training = Training { split: Split::Latest(0.2), l2: 0.1, ..Training::default() };
            let limits = Limits { memory_bytes: 64 << 20, ..LIMITS };
            grid.train(&mut blocks(readings), &read(), &training, 1 << 20, limits).unwrap().0
        };
        let fit = train(&readings);
        let Split::From(cut) = fit.split else { panic!() };
        let later = |reading: &&mut (u32, i64, f64)| {
            grid.calendar.period(reading.1) > grid.calendar.period(cut)
        };
        readings.iter_mut().filter(later).for_each(|reading| reading.2 += 5.0);
        let changed = train(&readings);
        assert_eq!(format!("{:?}", fit.parameters), format!("{:?}", changed.parameters));
        assert_ne!(fit.holdout.unwrap().metrics, changed.holdout.unwrap().metrics);
    }
}

#[test]
fn stray_dates_cost_a_page_or_are_named() {
    let mut grid = random_grid(&mut fastrand::Rng::with_seed(0));
    grid.calendar.every = 1_000;
    let readings = [
        (1, 5, 1.0),
        (0, START, 1.0),
        (0, START / 2, 1.0),
        (1, 9, 1.0),
        (2, i64::MAX, 1.0),
        (0, i64::MIN + 1, 1.0),
    ];
    let Gathered { values, report } = grid
        .gather(&mut blocks(&readings), &read(), Limits { memory_bytes: 5_000, ..LIMITS })
        .unwrap();
    assert_eq!((values[0].len(), values[1].len()), (3, 0));
    assert_eq!((report.dated_1970, report.dated_in_future), (vec![(1, 2)], vec![(2, 1)]));
}

#[test]
fn a_day_starts_when_the_clocks_first_reach_it() {
    // At local midnight they jump forward; ten days later they go back from one o'clock to midnight.
    let offsets = vec![(START, 3_600), (START + 240 * HOUR, 0)];
    let calendar =
        Calendar { every: 24 * HOUR, nearest: false, clock: Clock { standard_offset: 0, offsets } };
    for period in calendar.period(START) - 2..calendar.period(START) + 13 {
        let start = calendar.start(period);
        assert_eq!([calendar.period(start - 1), calendar.period(start)], [period - 1, period]);
    }
}
