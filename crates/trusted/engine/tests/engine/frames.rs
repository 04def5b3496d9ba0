//! Whatever the store serves, the job fails by name or gives the right model.

use priviot_engine::tasks::Check;
use priviot_error::Code;
use priviot_frame::Record;

use crate::{CRAMPED, ROOMY, Sensor, Store, assert_fails, plan, training};

#[track_caller]
fn always_fails(import: &Sensor, segments: &[u8], code: Code, cause: &str) {
    let store = || Store(vec![segments.into()]);
    assert_fails(import.run(plan(Check), store(), ROOMY), code, cause);
    for memory in [ROOMY, CRAMPED] {
        assert_fails(import.run(training(), store(), memory), code, cause);
    }
}

#[test]
fn an_import_that_lacks_a_frame_fails() {
    let import = Sensor::import(1, 200);
    let real = import.records();
    let lacks = |segments: &[u8], count: u32| {
        always_fails(&import, segments, Code::Withheld, &format!("{count} of the 200 frames"));
    };
    let mut flipped = import.pack(&real);
    *flipped.last_mut().unwrap() ^= 1;
    lacks(&flipped, 1);
    lacks(&import.pack(&[&real[..70], &real[71..]].concat()), 1);
    lacks(&import.pack(&real[..150]), 50);
    lacks(&import.pack(&Sensor::import(2, 200).records()), 200);
}

#[test]
fn segments_that_are_out_of_order_foreign_or_cut_short_fail() {
    let import = Sensor::import(1, 200);
    let real = import.records();
    let own = import.pack(&real);
    let fails = |segments: &[u8], cause| always_fails(&import, segments, Code::Tampered, cause);
    fails(&own.repeat(2), "out of order");
    fails(&import.pack(&[&real[100..], &real[..100]].concat()), "out of order");
    fails(&Sensor::import(2, 200).honest().0[0], "is not in the job");
    fails(&own[..own.len() - 1], "a segment is refused");
}

#[test]
fn forged_and_repeated_frames_are_counted_and_change_nothing() {
    let import = Sensor::import(1, 200);
    let stranger = Sensor::import(2, 200);
    let real = import.records();
    let forged = Record { body: stranger.records()[70].body, ..real[70] };
    let honest = import.run(training(), import.honest(), ROOMY).unwrap();
    let counts = |segments: Vec<u8>, rejected, duplicate| {
        for memory in [ROOMY, CRAMPED] {
            let ran = import.run(training(), Store(vec![segments.clone()]), memory).unwrap();
            assert_eq!(format!("{:?}", ran.outcome), format!("{:?}", honest.outcome));
            assert_eq!(
                [ran.counts.used, ran.counts.rejected, ran.counts.duplicate],
                [200, rejected, duplicate]
            );
        }
    };
    counts(import.pack(&[&real[..70], &[forged], &real[70..]].concat()), 1, 0);
    counts(import.pack(&[&real[..71], &[forged, real[70], real[70]], &real[71..]].concat()), 1, 2);
    counts([import.pack(&real[..71]), import.pack(&real[70..])].concat(), 0, 1);
}

#[test]
fn other_frames_or_times_on_the_second_pass_fail() {
    let sensor = Sensor::live(1, 50);
    let real = sensor.records();
    let mut later = real.clone();
    later[7].arrival.time_ms += 1;
    for second in [&real[..49], &later] {
        let store = Store(vec![sensor.pack(&real), sensor.pack(second)]);
        assert_fails(
            sensor.run(training(), store, CRAMPED),
            Code::Tampered,
            "other frames on pass 2",
        );
    }
}

#[test]
fn frames_past_a_senders_last_one_do_not_count() {
    let mut sensor = Sensor::live(1, 50);
    sensor.sender.last = Some(sensor.records()[29].position);
    let counts = sensor.run(plan(Check), sensor.honest(), ROOMY).unwrap().counts;
    assert_eq!([counts.used, counts.rejected, counts.passes], [30, 20, 1]);
}
