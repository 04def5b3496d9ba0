//! What tasks are given, and what they return.

use priviot_engine::{
    Input, Plan,
    tasks::{Check, Circumstances, Fitted},
};
use priviot_error::Code;
use priviot_job::{Identity, Job, JobKind, Receipt};
use priviot_learn::{
    Statistics,
    expression::{Comparison, Program, Step},
};

use crate::{CRAMPED, ROOMY, Sensor, assert_fails, plan, training};

#[test]
fn rows_that_do_not_fit_are_read_again_and_give_the_same_digits() {
    let sensor = Sensor::live(1, 3000);
    let [held, streamed] =
        [ROOMY, CRAMPED].map(|memory| sensor.run(training(), sensor.honest(), memory).unwrap());
    assert!(held.held && held.counts.passes == 1);
    assert!(!streamed.held && streamed.counts.passes > 1);
    assert_eq!(format!("{:?}", held.outcome), format!("{:?}", streamed.outcome));
}

#[test]
fn a_filter_may_read_a_column_that_the_task_does_not_but_none_that_is_not_selected() {
    let sensor = Sensor::live(1, 50);
    let below_four = |column| {
        let mut filter = Program::default();
        let value = filter.push(Step::Column(column));
        filter.conditions = vec![filter.compare(value, Comparison::Less, 4.0)];
        let task = Statistics { columns: 1, ..Statistics::default() };
        sensor.run(Plan { filter, ..plan(task) }, sensor.honest(), ROOMY)
    };
    let fields = below_four(1).unwrap().outcome.fields;
    assert_eq!(Vec::from_iter(fields.iter().map(|field| &field.mean.0)), [&[3.5]]);
    assert_fails(below_four(2), Code::BadInput, "the selected columns");
}

#[test]
fn a_job_runs_only_the_task_and_the_kind_that_it_names() {
    let sensor = Sensor::live(1, 50);
    let owner = Identity::generate();
    let input = |plan: Plan| Input::new(&plan, vec![sensor.sender.clone()]);
    let refused = |input, kind, task| {
        let job = Job::new(kind, task, ROOMY, owner.public());
        let outcome = priviot_engine::run(&job, input, &mut sensor.honest(), &owner);
        assert_fails(outcome, Code::Tampered, "not the one that the job names");
    };
    refused(input(training().erase()), JobKind::Training, input(plan(Check).erase()).task_digest());
    let own = input(training().erase());
    let task = own.task_digest();
    refused(own, JobKind::Coverage, task);
}

#[test]
fn the_result_of_a_released_receipt_still_reads() {
    let receipt = include_bytes!("../../../../cli/tests/released/format-1/local.receipt.json");
    let disclosure = Receipt::from_json(receipt).unwrap().disclosure.unwrap();
    let Circumstances { held, .. } = serde_json::from_str(&disclosure.result).unwrap();
    let Fitted { fit } = serde_json::from_str(&disclosure.result).unwrap();
    assert!(held && fit.parameters.fits(fit.terms.len()));
}
