//! Routes any set of edges from poles to later poles, with at most one into and one out of each.
//!
//! Poles go in pairs. One switch hands what a pair sends to two networks of half the size, another
//! sorts what those bring, and a choice lets the second pole hear the first. This is Valiant's
//! two-way split without his switch at each pole of the smaller networks, which Liu, Yu, Zhao,
//! Zhang, Liu and Hu (Crypto 2021) showed to be needless: 1.5 n log n switches, and not 2.5.

use priviot_error::Result;

use crate::{Bits, Circuit, Gate, Wire};

pub struct Wiring {
    pub circuit: Circuit,
    pub program: Bits,
}

impl Wiring {
    pub fn gate(&mut self, gate: Gate, operands: [Wire; 2], setting: u8) -> Result<Wire> {
        self.program.extend((0..gate.program_bits()).map(|place| setting >> place));
        self.circuit.push(gate, operands)
    }

    /// Leaves out what has only one wire to take, or only one to give.
    fn switch(
        &mut self,
        wires: [Option<Wire>; 2],
        wanted: [bool; 2],
        swap: bool,
    ) -> Result<[Option<Wire>; 2]> {
        Ok(match (wires, wanted) {
            (_, [false, false]) => [None; 2],
            ([Some(a), Some(b)], [true, true]) => self
                .gate(Gate::Switch, [a, b], swap.into())
                .map(|first| [Some(first), Some(first + 1)])?,
            ([Some(a), Some(b)], [left, _]) => {
                [Some(self.gate(Gate::Choice, [a, b], u8::from(left != swap))?); 2]
            }
            ([a, b], _) => [a.or(b); 2],
        })
    }
}

#[derive(Clone, Copy)]
pub struct Port {
    pub sends: bool,
    pub receives: bool,
}

#[derive(Clone, Copy, Default)]
struct Settings {
    swap_arriving: bool,
    second_hears_first: bool,
    swap_leaving: bool,
}

/// Each pole in turn receives, then sends.
pub struct Network {
    ports: Vec<Port>,
    pairs: Vec<Settings>,
    halves: Vec<Network>,
    last_receiver: usize,
    /// Within the current pair.
    for_second: Option<Wire>,
    from_first: Option<Wire>,
}

/// Colours edges 0 or 1, so that two with one start, or with one end, differ. No more than two may
/// share either. They form paths and even cycles, along which the colours alternate.
pub fn two_colours(edges: &[(usize, usize)], poles: usize) -> Vec<usize> {
    let partners = [0, 1].map(|side| {
        let mut first_at = vec![None; poles];
        let mut partner = vec![None; edges.len()];
        for (edge, ends) in edges.iter().enumerate() {
            if let Some(other) = first_at[if side == 0 { ends.0 } else { ends.1 }].replace(edge) {
                (partner[edge], partner[other]) = (Some(other), Some(edge));
            }
        }
        partner
    });
    let mut colours = vec![None; edges.len()];
    for start in 0..edges.len() {
        let mut pending = vec![(start, 0)];
        while let Some((edge, colour)) = pending.pop() {
            if colours[edge].is_none() {
                colours[edge] = Some(colour);
                pending.extend(
                    partners.iter().filter_map(|partner| Some((partner[edge]?, 1 - colour))),
                );
            }
        }
    }
    colours.into_iter().flatten().collect()
}

impl Network {
    pub fn new(ports: Vec<Port>, edges: &[(usize, usize)]) -> Self {
        let mut pairs = vec![Settings::default(); ports.len().div_ceil(2)];
        let (near, far): (Vec<_>, Vec<_>) = edges.iter().partition(|(from, to)| from / 2 == to / 2);
        near.iter()
            .for_each(|(from, _): &(usize, usize)| pairs[from / 2].second_hears_first = true);
        let between_pairs = Vec::from_iter(far.iter().map(|(from, to)| (from / 2, to / 2)));
        let mut shares = [Vec::new(), Vec::new()];
        for ((from, to), half) in far.into_iter().zip(two_colours(&between_pairs, pairs.len())) {
            (pairs[from / 2].swap_leaving, pairs[to / 2].swap_arriving) =
                (from % 2 != half, to % 2 != half);
            shares[half].push((from / 2, to / 2));
        }
        let merged = |pair: &[Port]| Port {
            sends: pair.iter().any(|port| port.sends),
            receives: pair.iter().any(|port| port.receives),
        };
        let halves = shares
            .iter()
            .filter(|_| pairs.len() > 1)
            .map(|share| Self::new(ports.chunks(2).map(merged).collect(), share))
            .collect();
        let last_receiver = ports.iter().rposition(|port| port.receives).unwrap_or(0);
        Self { ports, pairs, halves, last_receiver, for_second: None, from_first: None }
    }

    /// None if the pole does not receive, or no earlier one sends.
    pub fn receive(&mut self, pole: usize, wiring: &mut Wiring) -> Result<Option<Wire>> {
        let settings = self.pairs[pole / 2];
        let receives = |pole: usize| self.ports.get(pole).is_some_and(|port| port.receives);
        if pole % 2 == 1 {
            return Ok(wiring.switch(
                [self.for_second, self.from_first],
                [receives(pole), false],
                settings.second_hears_first,
            )?[0]);
        }
        let wanted = [receives(pole), receives(pole + 1)];
        let mut arriving = [None; 2];
        for (wire, half) in arriving.iter_mut().zip(&mut self.halves) {
            *wire = half.receive(pole / 2, wiring)?;
        }
        let [first, second] = wiring.switch(arriving, wanted, settings.swap_arriving)?;
        self.for_second = second;
        Ok(first.filter(|_| wanted[0]))
    }

    pub fn send(&mut self, pole: usize, wire: Option<Wire>, wiring: &mut Wiring) -> Result<()> {
        if pole.is_multiple_of(2) {
            self.from_first = wire;
            return Ok(());
        }
        let leaving = wiring.switch(
            [self.from_first, wire],
            [pole < self.last_receiver; 2],
            self.pairs[pole / 2].swap_leaving,
        )?;
        self.halves
            .iter_mut()
            .zip(leaving)
            .try_for_each(|(half, wire)| half.send(pole / 2, wire, wiring))
    }
}
