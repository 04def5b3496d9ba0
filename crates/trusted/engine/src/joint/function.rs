//! One evaluation of a circuit, whose steps stream past.

use priviot_circuit::{Bits, Code, StreamedRun};
use priviot_error::Result;
use priviot_job::{Counts, Digest};

use super::{Computed, Meeting, Wiring, blind};

/// The program, and the pieces of a circuit on their way.
const FIXED_BYTES: usize = 10 << 20;

#[derive(Debug, serde::Deserialize)]
pub struct CircuitValues {
    /// In hexadecimal.
    pub outputs: Vec<String>,
}

impl Meeting<'_> {
    pub(super) fn program(&mut self, programmer: Option<u16>, bits: usize) -> Result<Bits> {
        let Some(role) = programmer else { return Ok(Bits::default()) };
        let secret = self.contributions[usize::from(role)].program.take();
        self.secret(role, secret, bits)
    }

    pub(super) fn function(
        mut self,
        wiring: &Wiring,
        values: &[(u16, usize)],
        programmer: Option<u16>,
    ) -> Result<Computed> {
        let (header, steps) = match wiring {
            Wiring::Stored(header) => (header.clone(), None),
            Wiring::Universal(sizes) => {
                self.require_memory(FIXED_BYTES + sizes.memory_bytes()?)?;
                let Code { header, steps } = Code::new(&sizes.circuit()?);
                (header, Some(steps))
            }
        };
        let parts = [
            FIXED_BYTES,
            header.registers,
            header.program_bits / 4,
            header.input_bits / 2,
            4 * header.output_bits(),
        ];
        self.require_memory(parts.into_iter().fold(0, usize::saturating_add))?;

        let program = self.program(programmer, header.program_bits)?;
        let mut brought = Vec::new();
        for role in 0..self.contributions.len() as u16 {
            let secret = self.contributions[usize::from(role)].bits.take();
            brought.push(self.secret(role, secret, self.terms.work.widths(role).iter().sum())?);
        }
        let mut unread = Vec::from_iter(brought.iter().map(Bits::iter));
        let mut inputs = Bits::default();
        values
            .iter()
            .for_each(|&(role, bits)| inputs.extend(unread[usize::from(role)].by_ref().take(bits)));

        let mut run = StreamedRun::new(&header, &inputs, &program)?;
        match steps {
            Some(steps) => run.feed(&steps),
            None => self.supplies.fetch(Digest(header.steps), &mut |piece| {
                run.feed(piece);
                Ok(())
            })?,
        }
        // A JSON writer would look each digit up in a table.
        let result = format!(
            r#"{{"blind":"{}","oblivious":true,"outputs":["{}"]}}"#,
            blind(),
            run.finish()?.to_hex(&header.outputs).join(r#"",""#)
        );
        Ok(Computed { result, counts: Counts::default(), frames: Vec::new() })
    }
}
