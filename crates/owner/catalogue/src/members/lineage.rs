//! Who let whom in. A member who leaves may have made further homes, by admitting them or with a
//! recovery key that they knew, and nothing tells those from a colleague's.

use std::collections::BTreeSet;

use crate::chain::{Change, Member, Role};

/// For each member, the one that added it. The founder has none, and counts as having made the
/// first recovery key.
#[derive(Default)]
pub(crate) struct Lineage(Vec<Option<usize>>);

impl Lineage {
    /// Takes each change of the log in turn, with the index of its author.
    pub fn note(&mut self, entry: u64, author: usize, change: &Change) {
        const FOUNDER: usize = 1;
        match change {
            Change::RecoveryKeyAdded { .. } if entry == 0 => self.0.push(Some(FOUNDER)),
            Change::MemberAdded(_) if entry == 0 => self.0.push(None),
            Change::RecoveryKeyAdded { .. } | Change::MemberAdded(_) => self.0.push(Some(author)),
            _ => {}
        }
    }

    /// The members and recovery keys that whoever holds `held` may hold too, those among them.
    /// The `trusted` are someone else's, and so is all that only they lead to.
    pub fn reach(&self, members: &[Member], held: &[usize], trusted: &[usize]) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut pending = held.to_vec();
        while let Some(member) = pending.pop() {
            if trusted.contains(&member) || !reached.insert(member) {
                continue;
            }
            pending.extend((0..self.0.len()).filter(|&other| self.0[other] == Some(member)));
            // Whoever came in by a recovery key has had it in their hands.
            let admitter = self.0.get(member).copied().flatten();
            pending.extend(admitter.filter(|&admitter| {
                members.get(admitter).is_some_and(|admitter| admitter.role == Role::Recovery)
            }));
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaver_may_hold_all_whom_they_let_in_and_the_recovery_key_that_let_them_in() {
        let identity = priviot_job::Identity::generate();
        let member = |role| Member {
            name: String::new(),
            role,
            keys: identity.public().clone(),
            token: priviot_home::store_token(&identity).hash(),
            removed: false,
        };
        let members =
            [Role::Recovery, Role::Admin, Role::Admin, Role::Enroller, Role::Admin].map(member);
        // The founder (1) let in 2, who let in 3. The recovery key (0) let in 4.
        let lineage = Lineage(vec![Some(1), None, Some(1), Some(2), Some(0)]);
        let reach =
            |held, trusted: &[usize]| Vec::from_iter(lineage.reach(&members, &[held], trusted));
        assert_eq!(reach(3, &[]), [3]);
        assert_eq!(reach(2, &[]), [2, 3]);
        assert_eq!(reach(4, &[]), [0, 4]);
        assert_eq!(reach(1, &[2]), [0, 1, 4]);
    }
}
