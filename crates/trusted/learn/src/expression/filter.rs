//! Which rows of a block meet a program's conditions.

use super::{Binary, Evaluated, Evaluator, Operand, Program, Step};
use crate::{
    BLOCK_ROWS, Block,
    oblivious::{Mask, Mode, masks},
    processor::vectorized,
};

pub struct Filter {
    program: Program,
    are_public: Vec<bool>,
    /// What the conditions demand of a row's time and device. Each row that passes meets these.
    public_conditions: Vec<Operand>,
    mode: Mode,
}

impl Filter {
    pub fn new(mut program: Program, mode: Mode) -> Self {
        let mut public_parts: Vec<Option<Operand>> = Vec::new();
        for (place, is_public) in program.publicity().into_iter().enumerate() {
            public_parts.push(match program.steps[place] {
                _ if is_public => Some(place),
                Step::Binary(join @ (Binary::And | Binary::Or), left, right) => {
                    match (public_parts[left], public_parts[right]) {
                        (Some(left), Some(right)) => {
                            Some(program.push(Step::Binary(join, left, right)))
                        }
                        (left, right) => left.or(right).filter(|_| join == Binary::And),
                    }
                }
                _ => None,
            });
        }
        let public_conditions =
            program.conditions.iter().filter_map(|condition| public_parts[*condition]).collect();
        Self { are_public: program.publicity(), program, public_conditions, mode }
    }

    /// Fills each of the `computed` columns with the value of a step, and sets `keep` and `eligible`.
    pub fn apply(&self, block: &mut Block, computed: &[(usize, Operand)]) {
        block.keep_all();
        if self.program.conditions.is_empty() && computed.is_empty() {
            return;
        }
        let mut evaluator = self.evaluator(computed.iter().map(|(_, step)| *step));
        let values = evaluator.evaluate(block);
        let columns =
            Vec::from_iter(computed.iter().map(|(column, step)| (*column, *values.of(*step))));
        (*block.keep, *block.eligible) = self.narrowed(values);
        columns.into_iter().for_each(|(column, values)| block.columns[column] = values);
    }

    /// It gives the conditions too.
    pub(crate) fn evaluator(&self, wanted: impl IntoIterator<Item = Operand>) -> Evaluator<'_> {
        let conditions = self.program.conditions.iter().chain(&self.public_conditions);
        Evaluator::new(
            &self.program,
            &self.are_public,
            conditions.copied().chain(wanted),
            self.mode,
        )
    }

    /// The block's `keep` and `eligible`, less the rows that fail here.
    pub(crate) fn narrowed(
        &self,
        values: Evaluated<'_>,
    ) -> ([Mask; BLOCK_ROWS], [bool; BLOCK_ROWS]) {
        let mut keep = *values.block.keep;
        let mut eligible = *values.block.eligible;
        vectorized!({
            for truths in self.program.conditions.iter().map(|condition| values.of(*condition)) {
                let holds = masks::<BLOCK_ROWS>(|row| truths[row] == 1.0);
                keep.iter_mut().zip(holds).for_each(|(keep, holds)| *keep &= holds);
            }
            for truths in self.public_conditions.iter().map(|condition| values.of(*condition)) {
                eligible.iter_mut().zip(truths).for_each(|(own, truth)| *own &= *truth == 1.0);
            }
        });
        (keep, eligible)
    }
}
