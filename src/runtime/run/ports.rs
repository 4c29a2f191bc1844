//! The memory of a runner's inputs and outputs, which can move between runs.
//!
//! Each allocation of a port is a block. A block has a home in the runner, and for one run it may be lent a slice of
//! the caller's instead. Feeding back passes homes round between blocks. The pointer table follows every move.

use std::ptr::{self, null_mut};

use rustc_hash::FxHashMap;

use super::arena::Arena;
use super::backup::{Backup, Home};
use super::nodes::NodeTable;
use super::ring;
use crate::Error;
use crate::diagnostic::PortProblem;
use crate::runtime::Port;
use crate::runtime::link::linked::{Linked, aliases};
use crate::runtime::link::state::Slide;
use crate::tensor::AllocationKind;

const LOST: &str = "was donated to a run that failed or gave its memory away, and must be set again";

pub(super) struct Ports {
    blocks: Vec<Block>,
    /// The block of each input, unless it is frozen.
    inputs: Vec<Option<usize>>,
    outputs: Vec<OutputPort>,
    /// The blocks of the donated inputs.
    donated: Vec<usize>,
    /// After a good run each block of a cycle takes the home of the one before it, and the first that of the last.
    cycles: Vec<Vec<usize>>,
    /// Whether some block may have a loan, or still be bound to one.
    lending: bool,
    /// Whether the last run succeeded, and nothing has made its outputs meaningless since.
    finished: bool,
    /// Whether a run has been got ready for and not concluded.
    in_run: bool,
}

// SAFETY: the pointers lead to memory that the runner owns, or to a loan that is followed only inside its borrow.
unsafe impl Send for Ports {}
// SAFETY: shared access only reads.
unsafe impl Sync for Ports {}

struct Block {
    home: Home,
    size: usize,
    /// What the thunks need of the address.
    alignment: usize,
    /// The caller's memory for this run, or null.
    loan: *mut u8,
    /// What the pointer table holds.
    bound: *mut u8,
    /// The slots of the pointer table that point into the block, each with its offset.
    patches: Vec<(usize, usize)>,
    /// The slots through which an alternating input is read until its first write. They are set before each run.
    old_patches: Vec<(usize, usize)>,
    donated: bool,
    /// Whether the contents are a donated input's that nobody may read.
    lost: bool,
    /// Whether the user has given it a value, here or in a runner that this one replaced.
    is_set: bool,
    /// The block whose output becomes this input.
    fed_from: Option<usize>,
    /// Whether the home passes on after a run.
    moves: bool,
    /// With a slide, the home is somewhere in a [`ring`] of twice the size, and moves along it after a run.
    slide: Option<Slide>,
    /// Whether the rest of that ring is up to date, as it is unless the user has written to the input.
    is_mirrored: bool,
    /// Keeps a donated input, in case the run fails.
    backup: Backup,
    /// The other local devices' copies of an output.
    copies: Vec<*mut u8>,
}

struct OutputPort {
    block: usize,
    /// The block whose home holds the output once the run is over.
    settled: usize,
    /// The caller's memory that gets a copy after this run, or null.
    copy_to: *mut u8,
}

/// Finds the address of each slice while a runner is made, and notes those that may move.
pub(super) struct PortsBuilder {
    ports: Ports,
    block_of: Vec<Option<usize>>,
    aliases: FxHashMap<usize, usize>,
}

impl PortsBuilder {
    /// `bases[device][allocation]` is the memory set aside for each allocation.
    pub(super) fn new(
        linked: &Linked,
        bases: &[Vec<*mut u8>],
        mut owners: Vec<Option<Arena>>,
        backups: Vec<(usize, Backup)>,
    ) -> Self {
        let (mut blocks, mut block_of) = (Vec::new(), vec![None; linked.allocations.len()]);
        let mut block = |allocation: usize| {
            if matches!(linked.allocations[allocation].kind(), AllocationKind::Constant(_)) {
                return None;
            }
            Some(*block_of[allocation].get_or_insert_with(|| {
                let home = Home { start: bases[0][allocation], owner: owners[allocation].take() };
                let copies = bases[1..].iter().map(|bases| bases[allocation]).collect();
                blocks.push(Block::new(
                    home,
                    linked.allocations[allocation].size(),
                    linked.alignments[allocation],
                    copies,
                ));
                blocks.len() - 1
            }))
        };
        let inputs: Vec<_> = linked.inputs.iter().map(|&allocation| block(allocation)).collect();
        let output = |block| OutputPort { block, settled: block, copy_to: null_mut() };
        let outputs = linked.outputs.iter().filter_map(|&allocation| block(allocation)).map(output).collect();
        let donated: Vec<_> = inputs
            .iter()
            .zip(&linked.signature.inputs)
            .filter_map(|(&block, port)| block.filter(|_| port.donated))
            .collect();
        donated.iter().for_each(|&block| blocks[block].donated = true);
        for (allocation, backup) in backups {
            blocks[block_of[allocation].expect("an input has a block")].backup = backup;
        }
        let ports = Ports {
            blocks,
            inputs,
            outputs,
            donated,
            cycles: Vec::new(),
            lending: false,
            finished: false,
            in_run: false,
        };
        Self { ports, block_of, aliases: aliases(&linked.protections) }
    }

    /// Notes that a slot of the pointer table holds `base + offset`, for the allocation's memory on some device.
    pub(super) fn note(&mut self, allocation: usize, base: *mut u8, offset: usize, slot: usize) {
        let input = self.aliases.get(&allocation).copied();
        if let Some(block) = self.block_of[input.unwrap_or(allocation)].map(|block| &mut self.ports.blocks[block])
            && block.bound == base
        {
            let patches = if input.is_some() { &mut block.old_patches } else { &mut block.patches };
            patches.push((slot, offset));
        }
    }

    pub(super) fn finish(self) -> Ports {
        self.ports
    }
}

impl Block {
    fn new(home: Home, size: usize, alignment: usize, copies: Vec<*mut u8>) -> Self {
        Self {
            bound: home.start,
            home,
            size,
            alignment,
            loan: null_mut(),
            patches: Vec::new(),
            old_patches: Vec::new(),
            donated: false,
            lost: false,
            is_set: false,
            fed_from: None,
            moves: false,
            slide: None,
            is_mirrored: true,
            backup: Backup::None,
            copies,
        }
    }

    /// Points the table at the loan if there is one, and else at the home.
    #[inline]
    fn bind(&mut self, table: &NodeTable) {
        let start = if self.loan.is_null() { self.home.start } else { self.loan };
        if start != self.bound {
            self.bound = start;
            self.patches.iter().for_each(|&(slot, offset)| table.patch(slot, start.wrapping_add(offset)));
        }
    }

    #[inline]
    fn can_borrow(&self, start: *const u8) -> bool {
        !self.moves && self.fed_from.is_none() && start.addr() & (self.alignment - 1) == 0
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the home holds this many initialised bytes, and a run needs `&mut` of the ports.
        unsafe { std::slice::from_raw_parts(self.home.start, self.size) }
    }

    /// The caller is taken to fill it.
    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.is_set = true;
        (self.lost, self.is_mirrored) = (false, false);
        // SAFETY: as in `bytes`, and no two blocks have one home.
        unsafe { std::slice::from_raw_parts_mut(self.home.start, self.size) }
    }

    /// Takes the contents of another runner's block of the same size, by exchanging homes if both can give theirs up.
    fn take_contents(&mut self, table: &NodeTable, other: &mut Self, other_table: &NodeTable) {
        if self.home.owner.is_some() && other.home.owner.is_some() && self.slide.is_some() == other.slide.is_some() {
            std::mem::swap(&mut self.home, &mut other.home);
            std::mem::swap(&mut self.is_mirrored, &mut other.is_mirrored);
            std::mem::swap(&mut self.lost, &mut other.lost);
            self.is_set = true;
            self.bind(table);
            other.bind(other_table);
        } else {
            self.bytes_mut().copy_from_slice(other.bytes());
            self.lost = other.lost;
        }
    }

    /// Shifts the contents along and takes in the new part of `output`. It returns false unless the block slides.
    fn slide_to(&mut self, output: &[u8]) -> bool {
        let (Some(slide), Some(owner)) = (&self.slide, &self.home.owner) else { return false };
        // SAFETY: `let_slide` gave the owner twice the size, and it is exchanged only for another that has. No run is on.
        let memory = unsafe { std::slice::from_raw_parts_mut(owner.at(0), 2 * self.size) };
        let start = self.home.start.addr() - owner.at(0).addr();
        if !std::mem::replace(&mut self.is_mirrored, true) {
            ring::mirror(memory, start);
        }
        self.home.start = owner.at(ring::advance(memory, start, slide, output));
        true
    }

    /// Moves the contents out of the arena.
    fn own_home(&mut self, table: &NodeTable) -> Result<(), Error> {
        if self.home.owner.is_none() {
            let owner = Arena::new(self.size)?;
            // SAFETY: both hold `size` bytes, and the new one is nobody else's.
            unsafe { ptr::copy_nonoverlapping(self.home.start, owner.at(0), self.size) };
            self.home = owner.into();
            self.bind(table);
        }
        Ok(())
    }
}

impl Ports {
    #[inline]
    fn input_block(&self, index: usize, port: &Port) -> Result<usize, Error> {
        self.inputs[index].ok_or_else(|| port.error(PortProblem::Misuse("is frozen, so it cannot be set")))
    }

    /// `None` if the input is frozen.
    pub(super) fn input(&self, index: usize, port: &Port) -> Result<Option<&[u8]>, Error> {
        match self.inputs[index].map(|block| &self.blocks[block]) {
            Some(block) if block.lost => Err(port.error(PortProblem::Unavailable(LOST))),
            block => Ok(block.map(Block::bytes)),
        }
    }

    #[inline]
    pub(super) fn input_mut(&mut self, index: usize, port: &Port) -> Result<&mut [u8], Error> {
        self.input_block(index, port).map(|block| self.blocks[block].bytes_mut())
    }

    #[inline]
    pub(super) fn output(&self, index: usize, port: &Port) -> Result<&[u8], Error> {
        let output = &self.outputs[index];
        self.check_finished(port)?;
        if !self.blocks[output.block].loan.is_null() {
            return Err(port.error(PortProblem::Unavailable("was written to the caller's own slice")));
        }
        Ok(self.blocks[output.settled].bytes())
    }

    /// An output of one of the other local devices, which are counted from 0.
    pub(super) fn output_copy(&self, other: usize, index: usize, port: &Port) -> Result<&[u8], Error> {
        let block = &self.blocks[self.outputs[index].block];
        // SAFETY: the copy holds this many initialised bytes of the arena, and a run needs `&mut self`.
        self.check_finished(port).map(|()| unsafe { std::slice::from_raw_parts(block.copies[other], block.size) })
    }

    #[inline]
    fn check_finished(&self, port: &Port) -> Result<(), Error> {
        match self.finished {
            true => Ok(()),
            false => Err(port.error(PortProblem::Unavailable("is not available until a run has succeeded"))),
        }
    }

    /// Forgets every loan, ready for new ones.
    #[inline]
    pub(super) fn start_lending(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.loan = null_mut());
        self.outputs.iter_mut().for_each(|output| output.copy_to = null_mut());
        (self.lending, self.finished) = (true, false);
    }

    /// Reads an input from the caller's memory, or else from a copy that is made now. `bytes` has the input's size.
    #[inline]
    pub(super) fn lend_input(&mut self, index: usize, port: &Port, bytes: &[u8]) -> Result<(), Error> {
        let block = self.input_block(index, port)?;
        let block = &mut self.blocks[block];
        if !block.donated && block.can_borrow(bytes.as_ptr()) {
            block.loan = bytes.as_ptr().cast_mut();
        } else {
            block.loan = null_mut();
            block.bytes_mut().copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Writes an output to the caller's memory, or else copies it there after the run. `bytes` has the output's size.
    #[inline]
    pub(super) fn lend_output(&mut self, index: usize, bytes: &mut [u8]) {
        let (output, start) = (&mut self.outputs[index], bytes.as_mut_ptr());
        let block = &mut self.blocks[output.block];
        if block.donated {
            output.copy_to = start;
        } else {
            (block.loan, output.copy_to) =
                if block.can_borrow(start) { (start, null_mut()) } else { (null_mut(), start) };
        }
    }

    /// Updates the caller's memory as a donated input. `bytes` has the input's size.
    pub(super) fn lend_in_place(&mut self, index: usize, port: &Port, bytes: &mut [u8]) -> Result<(), Error> {
        let number = self.input_block(index, port)?;
        let block = &mut self.blocks[number];
        if !block.donated {
            return Err(port.error(PortProblem::Misuse("is not donated, so the program does not update it in place")));
        }
        if block.can_borrow(bytes.as_ptr()) {
            block.loan = bytes.as_mut_ptr();
            return Ok(());
        }
        self.lend_input(index, port, bytes)?;
        let output = self.outputs.iter_mut().filter(|output| output.block == number);
        output.for_each(|output| output.copy_to = bytes.as_mut_ptr());
        Ok(())
    }

    /// Gets ready for a run on the runner's own memory.
    #[inline]
    pub(super) fn prepare(&mut self, table: &NodeTable) -> Result<(), usize> {
        if self.lending {
            self.end_lending(table);
        }
        self.prepare_donated(table)
    }

    #[cold]
    fn end_lending(&mut self, table: &NodeTable) {
        self.start_lending();
        self.blocks.iter_mut().for_each(|block| block.bind(table));
        self.lending = false;
    }

    /// Gets ready for a run on the loans.
    ///
    /// # Safety
    ///
    /// Everything lent since `start_lending` stays borrowed until `conclude` has returned.
    #[inline]
    pub(super) unsafe fn prepare_loans(&mut self, table: &NodeTable) -> Result<(), usize> {
        self.blocks.iter_mut().for_each(|block| block.bind(table));
        self.prepare_donated(table)
    }

    /// Fails with the position of a donated input that is lost.
    #[inline]
    fn prepare_donated(&mut self, table: &NodeTable) -> Result<(), usize> {
        self.finished = false;
        let is_lost = |&&number: &&usize| self.blocks[number].lost && self.blocks[number].loan.is_null();
        if let Some(&number) = self.donated.iter().find(is_lost) {
            return Err(self.inputs.iter().position(|&input| input == Some(number)).unwrap_or_default());
        }
        for &number in &self.donated {
            let block = &mut self.blocks[number];
            for &copy in &block.copies {
                // SAFETY: the block is bound to its home or to a live loan, and each copy is as large and apart.
                unsafe { ptr::copy_nonoverlapping(block.bound, copy, block.size) };
            }
            // SAFETY: the backup was made for this block, whose loan is live, and the run has not begun.
            let old = unsafe { block.backup.begin(&mut block.home, block.loan, block.size) };
            block.old_patches.iter().for_each(|&(slot, offset)| table.patch(slot, old.wrapping_add(offset)));
            block.bind(table);
        }
        self.in_run = true;
        Ok(())
    }

    /// Settles the inputs and outputs after a run that `prepare` or `prepare_loans` got ready for.
    #[inline]
    pub(super) fn conclude(&mut self, table: &NodeTable, succeeded: bool) {
        self.finished = succeeded;
        if !std::mem::take(&mut self.in_run) {
            return;
        }
        if !succeeded {
            return self.roll_back(table);
        }
        if !self.cycles.is_empty() {
            self.pass_homes_on(table);
        }
        if self.lending {
            for output in self.outputs.iter().filter(|output| !output.copy_to.is_null()) {
                let block = &self.blocks[output.settled];
                // SAFETY: `lending` is left set only by `prepare_loans`, so the target is still borrowed mutably. It
                // has the output's size, and cannot overlap the runner's memory or another loan.
                unsafe { ptr::copy_nonoverlapping(block.bound, output.copy_to, block.size) };
            }
        }
    }

    fn pass_homes_on(&mut self, table: &NodeTable) {
        for cycle in &self.cycles {
            for pair in cycle.windows(2).rev() {
                let [earlier, later] =
                    self.blocks.get_disjoint_mut([pair[0], pair[1]]).expect("a cycle repeats no block");
                if !later.slide_to(earlier.bytes()) {
                    std::mem::swap(&mut earlier.home, &mut later.home);
                }
            }
            for &number in cycle {
                let block = &mut self.blocks[number];
                block.lost = block.donated && block.fed_from.is_none();
                block.bind(table);
            }
        }
    }

    #[cold]
    fn roll_back(&mut self, table: &NodeTable) {
        for &number in &self.donated {
            let block = &mut self.blocks[number];
            // SAFETY: the run is over, and the block is as `prepare_donated` left it. A loan lasts until this returns.
            let is_restored = unsafe { block.backup.restore(&mut block.home, block.loan, block.size) };
            block.lost |= !is_restored && block.loan.is_null();
            block.bind(table);
        }
    }

    /// Makes an output the value of an input of the same shape after every good run.
    pub(super) fn feed_back(
        &mut self,
        table: &NodeTable,
        output: (usize, &Port),
        input: (usize, &Port),
    ) -> Result<(), Error> {
        let (source, target) = (self.outputs[output.0].block, self.input_block(input.0, input.1)?);
        match self.blocks[target].fed_from {
            Some(earlier) if earlier == source => return Ok(()),
            Some(_) => return Err(input.1.error(PortProblem::Misuse("is already fed by another result"))),
            None if self.fed_by(source).is_some() => {
                return Err(output.1.error(PortProblem::Misuse("already feeds another argument")));
            }
            None => {}
        }
        self.end_lending(table);
        self.blocks[source].own_home(table)?;
        let block = &mut self.blocks[target];
        block.own_home(table)?;
        if block.donated && matches!(block.backup, Backup::None) {
            block.backup = Backup::whole(block.size)?;
        }
        block.fed_from = Some(source);
        self.find_cycles();
        Ok(())
    }

    /// Gives an input of a new runner the ring that it slides along.
    pub(super) fn let_slide(&mut self, table: &NodeTable, slide: &Slide) -> Result<(), Error> {
        let block = &mut self.blocks[self.inputs[slide.input].expect("an input that is fed back is not frozen")];
        (block.home, block.slide) = (Arena::new(block.size + slide.extra_bytes)?.into(), Some(slide.clone()));
        block.bind(table);
        Ok(())
    }

    pub(super) fn is_in_run(&self) -> bool {
        self.in_run
    }

    /// Whether an input carries something from one run to the next.
    pub(super) fn is_state(&self, index: usize) -> bool {
        self.inputs[index].is_some_and(|block| self.blocks[block].donated || self.blocks[block].fed_from.is_some())
    }

    /// Takes the inputs that are state in both runners.
    pub(super) fn take_state(&mut self, table: &NodeTable, old: &mut Self, old_table: &NodeTable) {
        self.end_lending(table);
        old.end_lending(old_table);
        for index in 0..self.inputs.len().min(old.inputs.len()) {
            if let (Some(ours), Some(theirs), true) =
                (self.inputs[index], old.inputs[index], self.is_state(index) && old.is_state(index))
            {
                let (ours, theirs) = (&mut self.blocks[ours], &mut old.blocks[theirs]);
                // The sizes differ only if someone has put another runner in the planned one's place.
                if ours.size == theirs.size {
                    ours.take_contents(table, theirs, old_table);
                }
            }
        }
    }

    /// Moves large inputs out of the arena, so that `take_inputs` need not copy them on the real-time thread.
    pub(super) fn make_large_inputs_movable(&mut self, table: &NodeTable) {
        /// Copying this much takes a few microseconds.
        const LARGE: usize = 64 << 10;
        for &block in self.inputs.iter().flatten() {
            if self.blocks[block].size >= LARGE {
                // Without the memory for it, the input is copied instead.
                let _ = self.blocks[block].own_home(table);
            }
        }
    }

    /// Takes the value of each input that was set in the old runner and not in this one.
    pub(super) fn take_inputs(&mut self, table: &NodeTable, old: &mut Self, old_table: &NodeTable) {
        self.end_lending(table);
        for (&ours, &theirs) in self.inputs.iter().zip(&old.inputs) {
            let (Some(ours), Some(theirs)) = (ours, theirs) else { continue };
            let (ours, theirs) = (&mut self.blocks[ours], &mut old.blocks[theirs]);
            if !ours.is_set && theirs.is_set && ours.size == theirs.size {
                ours.take_contents(table, theirs, old_table);
            }
        }
    }

    fn fed_by(&self, source: usize) -> Option<usize> {
        self.blocks.iter().position(|block| block.fed_from == Some(source))
    }

    /// Follows the feeds. They form rings, and chains, which are closed by giving the last block's home to the first.
    fn find_cycles(&mut self) {
        let mut next = vec![None; self.blocks.len()];
        for (target, block) in self.blocks.iter().enumerate() {
            block.fed_from.iter().for_each(|&source| next[source] = Some(target));
        }
        self.cycles.clear();
        let heads = (0..self.blocks.len()).filter(|&number| self.blocks[number].fed_from.is_none());
        for first in heads.chain(0..self.blocks.len()) {
            let mut cycle = vec![first];
            while let Some(following) = next[cycle[cycle.len() - 1]].take().filter(|&following| following != first) {
                cycle.push(following);
            }
            self.cycles.extend((cycle.len() > 1).then_some(cycle));
        }
        let mut settled: Vec<_> = (0..self.blocks.len()).collect();
        for cycle in &self.cycles {
            for (position, &number) in cycle.iter().enumerate() {
                settled[number] = cycle[(position + 1) % cycle.len()];
                self.blocks[number].moves = true;
            }
        }
        self.outputs.iter_mut().for_each(|output| output.settled = settled[output.block]);
    }
}
