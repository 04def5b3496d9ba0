//! Derived columns, as steps of a plan's filter.

use priviot_learn::expression::{Comparison, Operand, Program, Step};

use crate::{Query, Selected};

/// Has each derived column of `selected` computed, and gives the filter that does so.
pub fn computed(query: &Query<'_>, selected: &mut Selected, filter: &Program) -> Program {
    let mut program = Program::default();
    for index in 0..selected.all.len() {
        let Some(derived) = query.derived(&selected.all[index].column.name) else { continue };
        let steps = append(&mut program, &derived.program, |program, source, _| {
            let source = &derived.sources[source];
            program.push(selected.read(query, &source.column, source.equals.clone()))
        });
        let mut value = steps[derived.value];
        if let Some(text) = &selected.all[index].equals {
            let level = derived.column.levels().binary_search(text);
            value = program.compare(value, Comparison::Equal, level.map_or(-1.0, |own| own as f64));
        }
        selected.all[index].computed = Some(value);
    }
    let steps = append(&mut program, filter, |program, column, step| {
        selected.all[column].computed.unwrap_or_else(|| program.push(step))
    });
    program.conditions = filter.conditions.iter().map(|condition| steps[*condition]).collect();
    program
}

/// Returns where each of `other`'s steps now is. `read` stands in for one that reads a column.
fn append(
    program: &mut Program,
    other: &Program,
    mut read: impl FnMut(&mut Program, usize, Step) -> Operand,
) -> Vec<Operand> {
    let mut at: Vec<Operand> = Vec::new();
    for step in other.steps.iter().cloned() {
        at.push(match step {
            Step::Column(column) | Step::Label(column) => read(program, column, step),
            Step::Calendar(operator, clock, time) => {
                program.calendar(operator, &other.clocks[clock], at[time])
            }
            Step::Unary(operator, input) => program.push(Step::Unary(operator, at[input])),
            Step::Binary(operator, left, right) => {
                program.push(Step::Binary(operator, at[left], at[right]))
            }
            Step::Choose { condition, then, otherwise } => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|own| at[own]);
                program.push(Step::Choose { condition, then, otherwise })
            }
            Step::Table(input, table) => program.push(Step::Table(at[input], table)),
            Step::Previous(input) => program.push(Step::Previous(at[input])),
            Step::Constant(_) | Step::Time | Step::Device | Step::Span | Step::IsReading => {
                program.push(step)
            }
        });
    }
    at
}
