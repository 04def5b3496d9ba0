//! A rule over each of a party's rows, 512 rows to a register. Every row takes the same steps and
//! gives a record of the same size, whatever it holds.

use std::cell::RefCell;

use priviot_circuit::{
    LANES, Machine, Step,
    rule::{Interface, Port},
};
use priviot_error::{
    Code, Result,
    setting::{DEVICE, FROM, MEMORY, TO},
};
use priviot_learn::{
    Block, NO_TIME, Rows,
    oblivious::{Mask, mask, select},
};
use zeroize::Zeroizing;

use super::{Computed, Meeting, RuleBody, Share, blind};
use crate::{Seen, blocks::Blocks, decode::Decoder, memory::FIXED_BYTES, reader::Reader};

type Lanes = [u64; LANES / 64];

/// The status, the device and the time come before the outputs' bits.
const HEAD_BYTES: usize = 13;
/// In hexadecimal and sealed, they still fit one reply.
const RECORDS_BYTES_MAX: usize = 120 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleStatus {
    /// The row misses an input, so it has no outputs.
    Missing = 1,
    Computed = 3,
    /// An input lay outside its range, so the row has no outputs either.
    OutOfRange = 7,
}

#[derive(Debug, serde::Deserialize)]
pub struct RuleRecords {
    /// For [`RuleRow::unpack`].
    #[serde(with = "priviot_job::bytes")]
    pub rows: Vec<u8>,
}

pub struct RuleRow {
    pub status: RuleStatus,
    pub device: u32,
    pub time: Option<i64>,
    /// For each output, its number of steps.
    pub outputs: Vec<u64>,
}

impl RuleRow {
    /// The rows that passed the filter.
    pub fn unpack<'a>(records: &'a [u8], interface: &'a Interface) -> impl Iterator<Item = Self> {
        records.chunks_exact(HEAD_BYTES + interface.output_bits().div_ceil(8)).filter_map(
            |record| {
                let status = [RuleStatus::Missing, RuleStatus::Computed, RuleStatus::OutOfRange]
                    .into_iter()
                    .find(|status| *status as u8 == record[0])?;
                let mut bits = (0..).map(|index: usize| {
                    u64::from(record[HEAD_BYTES + index / 8] >> (index % 8) & 1)
                });
                let outputs = interface
                    .outputs
                    .iter()
                    .map(|port| {
                        (0..port.bits()).zip(bits.by_ref()).map(|(place, bit)| bit << place).sum()
                    })
                    .collect();
                let time = Some(i64::from_le_bytes(*record[5..].first_chunk()?))
                    .filter(|time| *time != NO_TIME);
                Some(Self {
                    status,
                    device: u32::from_le_bytes(*record[1..].first_chunk()?),
                    time,
                    outputs,
                })
            },
        )
    }
}

/// The nearest number of steps, and whether the value lay outside the range.
fn quantise(port: &Port, value: f64) -> (u64, Mask) {
    /// Adding it leaves a whole number in the lowest bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let Some(scale) = port.scale else { return (mask(value != 0.0) & 1, 0) };
    let steps = value / scale.step.to_f64() - scale.low as f64;
    let most = (scale.high - scale.low) as f64;
    let [below, above, outside] = std::hint::black_box([
        mask(steps < 0.0),
        mask(steps > most),
        mask(steps < -0.5) | mask(steps > most + 0.5),
    ]);
    ((select(below, 0.0, select(above, most, steps)) + ROUNDER).to_bits(), outside)
}

struct Evaluator<'a> {
    interface: &'a Interface,
    steps: Vec<Step>,
    machine: Machine<'a, Lanes>,
    records: Zeroizing<Vec<u8>>,
}

impl Evaluator<'_> {
    fn add(&mut self, block: &Block, rows: std::ops::Range<usize>) {
        let mut inputs = Vec::new();
        let mut missing = [0; LANES];
        let mut beyond = [0; LANES];
        for (port, column) in self.interface.inputs.iter().zip(&block.columns) {
            let mut wires = vec![Lanes::default(); port.bits()];
            for (lane, value) in column[rows.clone()].iter().enumerate() {
                let (steps, outside) = quantise(port, *value);
                // The compiler would otherwise branch on it.
                missing[lane] |= std::hint::black_box(mask(value.is_nan()));
                beyond[lane] |= outside;
                wires.iter_mut().enumerate().for_each(|(place, wire)| {
                    wire[lane / 64] |= (steps >> place & 1) << (lane % 64)
                });
            }
            inputs.append(&mut wires);
        }
        self.machine.start(inputs);
        self.steps.iter().for_each(|step| self.machine.run(*step));
        for (lane, row) in rows.enumerate() {
            let [kept, complete, beyond] = std::hint::black_box([
                block.keep[row],
                block.keep[row] & !missing[lane],
                beyond[lane],
            ]);
            self.records.push((kept & 1 | complete & (2 | beyond & 4)) as u8);
            let computed = std::hint::black_box(complete & !beyond);
            self.records.extend(
                block.device[row].to_le_bytes().into_iter().chain(block.time[row].to_le_bytes()),
            );
            let byte = |wires: &[Lanes]| {
                wires.iter().enumerate().fold(0, |byte, (place, wire)| {
                    byte | (wire[lane / 64] >> (lane % 64) & 1) << place
                })
            };
            self.records.extend(
                self.machine.outputs().chunks(8).map(|wires| (byte(wires) & computed) as u8),
            );
        }
    }
}

impl Meeting<'_> {
    pub(super) fn rule(
        mut self,
        interface: &Interface,
        role: u16,
        body: &RuleBody,
    ) -> Result<Computed> {
        if let RuleBody::Secret { gates, .. } = body {
            self.require_memory(FIXED_BYTES + RuleBody::sizes(interface, *gates).memory_bytes()?)?;
        }
        let code = body.compile(interface)?;
        let machine_bytes = FIXED_BYTES
            + code.header.registers * size_of::<Lanes>()
            + code.header.gates * 2 * size_of::<Step>();
        self.require_memory(machine_bytes)?;
        // The records are copied a few times on their way out.
        let records_max = ((self.memory_bytes - machine_bytes) / 10).min(RECORDS_BYTES_MAX);
        let program = self.program(self.terms.work.programmer(), code.header.program_bits)?;
        let mut evaluator = Evaluator {
            interface,
            steps: code.decoded(),
            machine: Machine::new(code.header.registers, &program),
            records: Zeroizing::default(),
        };

        let (mut plan, readings) =
            self.readings(role, interface.inputs.iter().map(|port| &port.name))?;
        plan.oblivious = true;
        let layouts = plan.layouts()?;
        let supplies = RefCell::new(self.supplies);
        let mut share = Share { supplies: &supplies, role };
        let mut reader = Reader::new(&plan, &layouts, readings.input.senders, &mut share)?
            .committed_to(readings.frames, self.terms.name(role));
        Blocks::new(&mut reader, &Decoder::new(&plan, &layouts)?, 0).scan(&mut |blocks| {
            for block in blocks {
                (0..block.rows)
                    .step_by(LANES)
                    .for_each(|start| evaluator.add(block, start..block.rows.min(start + LANES)));
            }
            if evaluator.records.len() > records_max {
                return Err(Code::Limit.error(
                    format!("the rule's results take more than {} MiB", records_max >> 20),
                    format!("choose fewer rows with {FROM}, {TO} or {DEVICE}, or raise the job's {MEMORY}"),
                ));
            }
            Ok(())
        })?;
        let Seen { counts, frames, .. } = reader.finish()?;
        let result = format!(
            r#"{{"blind":"{}","oblivious":true,"rows":"{}"}}"#,
            blind(),
            priviot_circuit::hex(&evaluator.records)
        );
        Ok(Computed { result, counts, frames: vec![frames] })
    }
}
