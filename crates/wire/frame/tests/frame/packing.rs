use priviot_frame::{
    Arrival, Batch, BatchBuilder, Error, Frame, Position, Record, Segment, SegmentBuilder, SenderId,
};
use proptest::{collection::vec, prelude::*};

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_segment_round_trips_and_no_prefix_of_it_parses(
        mut items in vec((0..1_u64 << 40, 0..1_u64 << 48, 0..1_u64 << 40, vec(any::<u8>(), 0..20)), 0..8),
    ) {
        items.sort();
        let mut records: Vec<Record> = items.iter().map(|&(rank, time_ms, cursor, ref body)| {
            Record { position: Position::from_rank(rank), arrival: Arrival { time_ms, cursor }, body }
        }).collect();
        let bytes = SegmentBuilder::default().pack(SenderId(9), &records).to_vec();
        let segment = Segment::take(&mut &bytes[..]).unwrap();
        prop_assert_eq!(segment.sender(), SenderId(9));
        prop_assert_eq!(&segment.records().collect::<Vec<_>>(), &records);
        for length in 0..bytes.len() {
            prop_assert!(Segment::take(&mut &bytes[..length]).is_err());
        }
        if records.len() > 1 {
            records.reverse();
            let bytes = SegmentBuilder::default().pack(SenderId(9), &records).to_vec();
            prop_assert_eq!(Segment::take(&mut &bytes[..]).err(), Some(Error::Unordered));
        }
    }

    #[test]
    fn a_batch_carries_bad_frames_beside_good_ones(
        items in vec((prop::option::of(1..1_u64 << 48), vec(0..3_u8, 0..40)), 1..8),
    ) {
        let mut builder = BatchBuilder::default();
        for (time, frame) in &items {
            builder.push(*time, frame).unwrap();
        }
        let bytes = builder.batch().as_bytes();
        let expected: Vec<_> = items.iter().map(|(time, frame)| (*time, Frame::parse(frame))).collect();
        prop_assert_eq!(Batch::parse(bytes).unwrap().frames().collect::<Vec<_>>(), expected);
        prop_assert!(Batch::parse(&bytes[..bytes.len() - 1]).is_err());
    }
}
