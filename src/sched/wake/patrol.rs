//! Which seats an idle helper looks at, turn by turn.
//!
//! If every idle thread watched every seat, all would go for each offer at once, and their claims would queue for its
//! cache line for longer than most nodes take. So each watches only its *neighbours*, whose numbers differ from its own
//! in one bit, and one other seat in each turn. A seat then has at most six watchers, as many as it has batch slots, and
//! work reaches all 64 in six hand-offs.

use crate::sched::policy::constants::MAX_SEATS;

/// An endless series of sets of seats, each as a bit for a seat.
pub(super) struct Patrol {
    neighbours: u64,
    other: usize,
    seats: usize,
}

impl Patrol {
    pub(super) fn new(seat: usize, seats: usize) -> Self {
        let neighbours = (0..MAX_SEATS.ilog2()).fold(0, |all, bit| all | 1 << (seat ^ 1 << bit));
        Self { neighbours, other: seat, seats }
    }

    #[inline]
    pub(super) fn next_turn(&mut self) -> u64 {
        self.other = if self.other + 1 < self.seats { self.other + 1 } else { 0 };
        self.neighbours | 1 << self.other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seat_is_seen_in_one_round_and_by_few_at_a_time() {
        for seats in 2..=MAX_SEATS {
            let mut patrols: Vec<_> = (0..seats).map(|seat| (Patrol::new(seat, seats), 0_u64)).collect();
            for _ in 0..seats {
                let mut watchers = [0; MAX_SEATS];
                for (patrol, seen) in &mut patrols {
                    let turn = patrol.next_turn();
                    *seen |= turn;
                    super::super::bits(turn).for_each(|seat| watchers[seat] += 1);
                }
                assert!(watchers.iter().all(|&watchers| watchers <= 7));
            }
            assert!(patrols.iter().all(|(_, seen)| seen.trailing_ones() as usize >= seats));
        }
    }
}
