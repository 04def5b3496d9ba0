//! Cross-validation forward in time: each fold is scored by a model of all earlier rows.

use priviot_error::{Code, Result, setting::FOLDS};

use crate::{Fit, Fold, Limits, Rows, Split, latest::start_of_latest, split::Partition};

/// Cuts the training rows into one part more than `count`, of equal size, and gives the partition
/// that holds out each part but the first. There are fewer if the times are too few.
pub fn partitions(
    rows: &mut dyn Rows,
    whole: &Partition,
    count: usize,
    limits: Limits,
) -> Result<Vec<Partition>> {
    let mut earlier = whole.clone();
    let mut partitions = Vec::new();
    for parts in (2..=count + 1).rev() {
        if let Split::From(start) = earlier.split {
            earlier.until = Some(start);
        }
        let Some(start) = start_of_latest(&earlier, rows, 1.0 / parts as f64, limits)? else {
            break;
        };
        earlier.split = Split::From(start);
        partitions.insert(0, earlier.clone());
    }
    Ok(partitions)
}

pub fn cross_validate(
    rows: &mut dyn Rows,
    whole: &Partition,
    count: usize,
    limits: Limits,
    fit: impl Fn(&mut dyn Rows, Partition) -> Result<Fit>,
) -> Result<Vec<Fold>> {
    let partitions = partitions(rows, whole, count, limits)?;
    if partitions.len() < count {
        let cause = format!("the rows have too few different times for {count} folds");
        return Err(Code::NoResult.error(cause, format!("lower {FOLDS}")));
    }
    let mut folds = Vec::new();
    for (partition, number) in partitions.into_iter().zip(1..) {
        let fit = fit(rows, partition).map_err(|error| error.within(format!("fold {number}")))?;
        if let (Split::From(start), Some(scores)) = (fit.split, fit.holdout) {
            folds.push(Fold { start, training_rows: fit.training.rows, scores });
        }
    }
    Ok(folds)
}
