//! Summaries of each field, by device, level and period, as one aggregation.

mod grouping;
mod summary;

use priviot_error::{
    Result,
    setting::{EVERY, FIELDS},
};
use serde::{Deserialize, Serialize};

pub use grouping::{GroupKey, Grouping};
pub use summary::{FieldFigures, Figures, QUANTILES, Summary};

use crate::{
    Column, ColumnKind, Limits, Rows,
    aggregate::{Aggregation, Figure, GroupBy, Grouped, Room, Total},
    expression::{Constant, Operand, Program, Step},
};

/// A figure as a number, in decimal digits, and in the records that the owner makes of it.
const FIGURE_BYTES: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    /// The number of columns to summarise, from the first on.
    pub columns: usize,
    pub grouping: Grouping,
    /// Quantiles and histograms, which take a sort.
    #[serde(default)]
    pub omits_distributions: bool,
}

impl Statistics {
    /// `columns` are those of the blocks.
    pub fn summary(
        &self,
        rows: &mut dyn Rows,
        columns: &[Column],
        limits: Limits,
    ) -> Result<Summary> {
        let mut program = Program::default();
        let keys = self.grouping.keys(columns, &mut program);
        let key = self.grouping.by_column.and_then(|column| columns.get(column));
        let is_key = |column: &Column| key.is_some_and(|key| key.name == column.name);
        let fields = &columns[..self.columns.min(columns.len())];
        let totals = Vec::from_iter(fields.iter().enumerate().map(|(index, column)| {
            self.totals(program.push(Step::Column(index)), &column.kind, is_key(column))
        }));
        let groupings = vec![GroupBy { keys, totals: totals.concat() }];
        let remedy = format!("choose a longer {EVERY}, fewer {FIELDS} or a shorter time");
        let room = Room { limits, figure_bytes: FIGURE_BYTES, remedy };
        let mut groups =
            Aggregation { program, groupings }.groups_within(rows, columns.len(), room)?;

        let Grouped { keys, rows, totals: figures } = groups.remove(0);
        let mut figures = figures.into_iter();
        let field = |(column, totals): (&Column, &Vec<Total>)| {
            FieldFigures::new(totals.iter().zip(&mut figures), is_key(column))
        };
        Ok(Summary::new(keys, rows, fields.iter().zip(&totals).map(field).collect()))
    }

    fn totals(&self, value: Operand, kind: &ColumnKind, is_key: bool) -> Vec<Total> {
        let mut figures = vec![Figure::Count];
        if matches!(kind, ColumnKind::Number | ColumnKind::Bool | ColumnKind::Time) {
            figures.extend([Figure::Least, Figure::Greatest]);
        }
        if matches!(kind, ColumnKind::Number | ColumnKind::Bool) {
            figures.extend([Figure::Mean, Figure::Squares]);
        }
        if *kind == ColumnKind::Number && !self.omits_distributions {
            let shares = QUANTILES.map(Constant).into();
            let quantiles = Figure::Quantiles { shares, are_discrete: false };
            figures.extend([quantiles, Figure::Bins, Figure::RankError]);
        }
        let levels = match kind {
            // Each group has only its own level of the key.
            ColumnKind::Category(levels) if !is_key => {
                Some(Total::Levels(value, levels.len() as u32))
            }
            _ => None,
        };
        figures.into_iter().map(|figure| Total::Of(value, figure)).chain(levels).collect()
    }
}
