//! The multiplier of `hardware/lattice`, simulated by Verilator in a child process.

use std::{
    io::{self, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, PoisonError},
};

use num_bigint::BigUint;
use priviot_error::{Code, Error, Result};
use serde::Deserialize;

use super::{Backend, Basis, Channels, Kernel, Task};
use crate::{Poly, words};

const REMEDY: &str = "make the folder again with hardware/lattice/configure";

/// How often the design's neighbours hold back a beat.
#[derive(Clone, Copy, Default)]
pub struct Stalls {
    /// Anything above 90 counts as 90.
    pub percent: u8,
    pub seed: u32,
}

/// A running design with AXI4-Stream ports.
pub struct Simulation {
    child: Child,
    cycles: u64,
}

impl Simulation {
    pub fn start(folder: &Path, stalls: Stalls) -> Result<Self> {
        let program = folder.join("simulator");
        let start = || {
            Command::new(program.canonicalize()?)
                .args([stalls.percent.min(90).to_string(), stalls.seed.to_string()])
                .current_dir(folder)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
        };
        Ok(Self {
            child: start().map_err(|error| Error::file("run", &program, &error))?,
            cycles: 0,
        })
    }

    /// Sends `beats` beats, and fills `output` with as many.
    pub fn exchange(&mut self, beats: u32, input: &[u8], output: &mut [u8]) -> Result<()> {
        let mut exchange = || -> io::Result<_> {
            let pipes = self.child.stdin.as_mut().zip(self.child.stdout.as_mut());
            let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            requests.write_all(&beats.to_le_bytes())?;
            requests.write_all(input)?;
            let mut cycles = [0; 8];
            replies.read_exact(&mut cycles)?;
            replies.read_exact(output)?;
            Ok(u64::from_le_bytes(cycles))
        };
        self.cycles += exchange().map_err(|error| {
            Code::Unavailable.error(format!("the simulator stopped: {error}"), REMEDY)
        })?;
        Ok(())
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Clone, Deserialize)]
struct Configuration {
    degree: usize,
    width: usize,
    lanes: usize,
    primes: Vec<u64>,
}

#[derive(Clone)]
pub struct Rtl {
    configuration: Configuration,
    simulation: Arc<Mutex<Simulation>>,
}

impl Rtl {
    /// `folder` is one that `hardware/lattice/configure multiplier` wrote.
    pub fn start(folder: &Path, stalls: Stalls) -> Result<Self> {
        let path = folder.join("configuration.json");
        let text = std::fs::read(&path).map_err(|error| Error::file("read", &path, &error))?;
        let is_sound = |Configuration { degree, width, lanes, primes }: &Configuration| {
            degree.is_power_of_two()
                && (8..=1 << 16).contains(degree)
                && (1..=1024).contains(width)
                && degree.is_multiple_of(*lanes)
                && !primes.is_empty()
                && primes.iter().all(|prime| (2..1 << 32).contains(prime))
        };
        let configuration =
            serde_json::from_slice(&text).ok().filter(is_sound).ok_or_else(|| {
                Code::BadInput
                    .error(format!("{} does not describe a multiplier", path.display()), REMEDY)
            })?;
        Ok(Self { configuration, simulation: Arc::new(Simulation::start(folder, stalls)?.into()) })
    }

    pub fn primes(&self) -> &[u64] {
        &self.configuration.primes
    }

    /// Of all products so far.
    pub fn cycles(&self) -> u64 {
        self.simulation.lock().unwrap_or_else(PoisonError::into_inner).cycles
    }
}

impl Backend for Rtl {
    fn length(&self, _: usize) -> usize {
        self.configuration.degree
    }

    fn channels(&self) -> Channels<'_> {
        Channels::Fixed { primes: self.primes(), operand_bits: self.configuration.width }
    }

    fn prepare(&self, task: &Task, basis: &Basis) -> Box<dyn Kernel> {
        Box::new(Driver { rtl: self.clone(), task: task.clone(), range: basis.product() })
    }
}

struct Driver {
    rtl: Rtl,
    task: Task,
    /// The design's results are modulo this.
    range: BigUint,
}

impl Kernel for Driver {
    fn multiply(&self, a: &[u64], b: &[u64]) -> Result<Poly> {
        let Configuration { degree, width, lanes, ref primes } = self.rtl.configuration;
        let mut input = Vec::new();
        let stride = self.task.operands.words();
        for row in (0..degree).step_by(lanes) {
            for (operand, index) in [a, b]
                .iter()
                .flat_map(|operand| (row..row + lanes).map(move |index| (operand, index)))
            {
                let coefficient = operand.get(index * stride..(index + 1) * stride).unwrap_or(&[]);
                input.extend(
                    (0..width).step_by(8).map(|from| words::bits(coefficient, from, 8) as u8),
                );
            }
        }
        let field_bytes = (primes.len() * (primes[0].ilog2() as usize + 1)).div_ceil(8);
        let mut output = vec![0; degree * field_bytes];
        let mut simulation = self.rtl.simulation.lock().unwrap_or_else(PoisonError::into_inner);
        simulation.exchange((degree / lanes) as u32, &input, &mut output)?;

        // The upper half of the range stands for the negative integers.
        let modulus = &self.task.product;
        let half = &self.range >> 1;
        let less_range = modulus.value() - &self.range % modulus.value();
        let signed = |value: BigUint| if value > half { value + &less_range } else { value };
        let values: Vec<_> =
            output.chunks(field_bytes).map(BigUint::from_bytes_le).map(signed).collect();
        Ok(modulus.reduce(&values))
    }
}
