use priviot_frame::{Cell, Error, Field, FieldType, Layout, NO_TIME, Schema, TimeUnit, Width};
use proptest::prelude::*;

fn layout() -> Layout {
    let kinds = [
        FieldType::Time(TimeUnit::Seconds),
        FieldType::Integer { width: Width::I16, scale: 0.01, offset: -10.0 },
        FieldType::whole(Width::I64),
        FieldType::F32,
        FieldType::F64,
        FieldType::Bool,
        FieldType::Category { levels: vec!["shut".into(), "open".into()] },
        FieldType::Text { bytes_max: 4 },
        FieldType::Time(TimeUnit::Nanoseconds),
    ];
    let fields = kinds.into_iter().enumerate().map(|(index, kind)| Field {
        name: format!("f{index}"),
        kind,
        optional: true,
        unit: None,
    });
    Layout::new(&Schema { fields: fields.collect(), time_field: Some(0) }).unwrap()
}

#[test]
fn a_row_has_the_documented_bytes() {
    let mut row = Vec::new();
    let cells =
        [Cell::Time(258_000_000_000), Cell::Number(11.53), Cell::Missing, Cell::Number(1.0)];
    layout().pack(cells, &mut row).unwrap();
    assert_eq!(hex::encode(&row[..20]), "0b0002010000690800000000000000000000803f");
    assert_eq!(row.len(), 43);
}

#[test]
fn values_that_do_not_fit_are_refused_and_leave_no_bytes() {
    let misfits = [
        (0, Cell::Time(-1)),
        (1, Cell::Number(400.0)),
        (1, Cell::Number(f64::NAN)),
        (5, Cell::Integer(1)),
        (6, Cell::Text("ajar")),
        (7, Cell::Text("fives")),
    ];
    for (field, cell) in misfits {
        let mut row = vec![1];
        let cells = std::iter::repeat_n(Cell::Missing, field).chain([cell]);
        assert_eq!(layout().pack(cells, &mut row), Err(Error::DoesNotFit(field)));
        assert_eq!(row, [1]);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn values_come_back_unchanged(
        seconds: u32, hundredths in -30_000..30_000, whole: i64, number in -1e300..1e300,
        truth: bool, text in "[aé]{0,2}", nanoseconds: i64, missing in 0..10_usize,
    ) {
        let mut cells = [
            Cell::Time(i128::from(seconds) * 1_000_000_000),
            Cell::Number(f64::from(hundredths) / 100.0),
            Cell::Integer(whole),
            Cell::Number((hundredths as f32 / 7.0).into()),
            Cell::Number(number),
            Cell::Bool(truth),
            Cell::Text(if truth { "open" } else { "shut" }),
            Cell::Text(&text),
            Cell::Time(nanoseconds.into()),
        ];
        if let Some(cell) = cells.get_mut(missing) {
            *cell = Cell::Missing;
        }
        let layout = layout();
        let mut row = Vec::new();
        layout.pack(cells, &mut row).unwrap();
        for (slot, cell) in layout.slots().iter().zip(cells) {
            prop_assert_eq!(slot.read(&row), cell);
        }
        let time = if missing == 0 { NO_TIME } else { i64::from(seconds) * 1_000_000 };
        prop_assert_eq!(layout.time_slot().unwrap().microseconds(&row), time);
    }

    #[test]
    fn both_readers_agree_on_any_bytes(row in prop::collection::vec(any::<u8>(), 43)) {
        let layout = layout();
        for slot in &layout.slots()[1..6] {
            let mut number = [0.0];
            slot.numbers([&row[..]].into_iter(), &mut number);
            match slot.read(&row) {
                Cell::Number(expected) => prop_assert_eq!(number[0], expected),
                Cell::Integer(expected) => prop_assert_eq!(number[0], expected as f64),
                Cell::Bool(expected) => prop_assert_eq!(number[0], f64::from(expected)),
                _ => prop_assert!(number[0].is_nan()),
            }
        }
        for slot in &layout.slots()[6..8] {
            prop_assert!(matches!(slot.read(&row), Cell::Missing | Cell::Text(_)));
        }
    }
}
