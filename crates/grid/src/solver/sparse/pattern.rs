//! Where each block of the matrix, and each node of a vector, is stored.

use std::ops::Range;

use num_complex::Complex64;

use super::ordering::Neighbours;
use super::{Reals, zeros};

/// The most nodes in one block row.
pub const GROUP_NODES: usize = 4;

/// A node's place in a vector, counted in pairs of reals.
pub type Slot = u32;

/// The slot that is always 0 V, and has no row or column.
pub const EARTH: Slot = 0;

/// One block row and column.
pub struct Pivot {
    pub nodes: usize,
    pub first_slot: Slot,
    /// The offset of its diagonal block.
    pub diagonal: usize,
    links: Range<usize>,
}

impl Pivot {
    /// The reals in a column of any block of this row, padding included.
    pub fn lanes(&self) -> usize {
        2 * self.nodes.next_power_of_two()
    }

    /// The real columns of any block of this column.
    pub fn columns(&self) -> usize {
        2 * self.nodes
    }
}

/// The offsets of the two blocks between a pivot and a later one.
pub struct Link {
    pub other: usize,
    /// In the other's row.
    pub lower: usize,
    /// In the pivot's own row.
    pub upper: usize,
}

/// The blocks of a matrix, fill included, in order of elimination. Each is stored by columns.
pub struct Pattern {
    pub pivots: Vec<Pivot>,
    links: Vec<Link>,
    /// The pivot that each slot belongs to.
    owners: Vec<u32>,
    reals: usize,
}

impl Pattern {
    /// Lays out pivots of these sizes. `later` counts the first of them as position `first`.
    ///
    /// The blocks of the first `head` pivots come last, so that a matrix begins with one of the
    /// pattern that has only the others.
    pub fn new(sizes: &[usize], later: &[Neighbours], first: usize, head: usize) -> Self {
        let mut owners = vec![0];
        let mut pivots = Vec::with_capacity(sizes.len());
        let mut links = Vec::with_capacity(later.iter().map(Neighbours::len).sum());
        for (position, (&nodes, later)) in sizes.iter().zip(later).enumerate() {
            let width = nodes.next_power_of_two();
            let first_slot = owners.len().next_multiple_of(width);
            owners.resize(first_slot + width, position as u32);
            let (first_slot, own) = (first_slot as Slot, links.len()..links.len() + later.len());
            pivots.push(Pivot { nodes, first_slot, diagonal: 0, links: own });
            let link = |&other: &u32| Link { other: other as usize - first, lower: 0, upper: 0 };
            links.extend(later.iter().map(link));
        }
        // Whole vectors of eight slots, for the loops that scan every voltage.
        owners.resize(owners.len().next_multiple_of(8), 0);
        let mut reals = 0usize;
        let mut place = |row: &Pivot, column: &Pivot| {
            let offset = reals.next_multiple_of(row.lanes());
            reals = offset + row.lanes() * column.columns();
            offset
        };
        for part in [head..pivots.len(), 0..head] {
            for k in part.clone() {
                pivots[k].diagonal = place(&pivots[k], &pivots[k]);
                for link in &mut links[pivots[k].links.clone()] {
                    link.lower = place(&pivots[link.other], &pivots[k]);
                }
            }
            // Each half of a substitution then reads one unbroken stretch of memory.
            for pivot in &pivots[part] {
                for link in &mut links[pivot.links.clone()] {
                    link.upper = place(pivot, &pivots[link.other]);
                }
            }
        }
        Self { pivots, links, owners, reals }
    }

    /// The length of a vector, in slots.
    pub fn slots(&self) -> usize {
        self.owners.len()
    }

    /// The pivot that a slot belongs to.
    pub fn owner(&self, slot: Slot) -> usize {
        self.owners[slot as usize] as usize
    }

    /// A matrix of zeros.
    pub fn matrix(&self) -> Reals {
        zeros(self.reals)
    }

    /// A vector of zeros.
    pub fn vector(&self) -> Reals {
        zeros(2 * self.slots())
    }

    /// A pivot's links to later ones, ascending.
    pub fn links(&self, pivot: usize) -> &[Link] {
        &self.links[self.pivots[pivot].links.clone()]
    }

    /// The offset of the block between two pivots, which the pattern must join.
    pub fn block(&self, row: usize, column: usize) -> usize {
        if row == column {
            return self.pivots[row].diagonal;
        }
        let links = self.links(row.min(column));
        let link = &links[links.partition_point(|link| link.other < row.max(column))];
        debug_assert_eq!(link.other, row.max(column));
        if row < column { link.upper } else { link.lower }
    }

    /// The offset of an entry's first real, and the distance to its second column.
    pub(super) fn entry(&self, row: Slot, column: Slot) -> (usize, usize) {
        let (r, c) = (self.owners[row as usize] as usize, self.owners[column as usize] as usize);
        let lanes = self.pivots[r].lanes();
        let down = 2 * (row - self.pivots[r].first_slot) as usize;
        let across = 2 * (column - self.pivots[c].first_slot) as usize;
        (self.block(r, c) + across * lanes + down, lanes)
    }

    /// Roughly the magnitude of a slot's diagonal entry; 0 for earth.
    pub fn own_size(&self, matrix: &[f64], slot: Slot) -> f64 {
        if slot == EARTH {
            return 0.0;
        }
        let (at, _) = self.entry(slot, slot);
        matrix[at].abs() + matrix[at + 1].abs()
    }

    /// Adds the current through one pair of slots for a real and an imaginary volt across another.
    pub fn add_between(
        &self,
        matrix: &mut [f64],
        rows: [Slot; 2],
        columns: [Slot; 2],
        slope: [Complex64; 2],
    ) {
        self.add(matrix, rows[0], columns[0], slope);
        self.add(matrix, rows[1], columns[1], slope);
        self.add(matrix, rows[0], columns[1], [-slope[0], -slope[1]]);
        self.add(matrix, rows[1], columns[0], [-slope[0], -slope[1]]);
    }

    /// Adds the current that leaves `row` for a real and for an imaginary volt at `column`.
    #[inline]
    fn add(&self, matrix: &mut [f64], row: Slot, column: Slot, slope: [Complex64; 2]) {
        if row == EARTH || column == EARTH {
            return;
        }
        add_at(matrix, self.entry(row, column), slope);
    }

    /// Adds one entry of a nodal admittance matrix.
    pub fn add_admittance(&self, matrix: &mut [f64], row: Slot, column: Slot, y: Complex64) {
        self.add(matrix, row, column, slope_of(y));
    }

    /// Whether the matrix has an entry between two slots.
    pub fn joins(&self, row: Slot, column: Slot) -> bool {
        let (r, c) = (self.owner(row), self.owner(column));
        let is_linked = || self.links(r.min(c)).iter().any(|link| link.other == r.max(c));
        row != EARTH && column != EARTH && (r == c || is_linked())
    }

    /// One entry of a nodal admittance matrix; zero where there is none.
    pub fn admittance(&self, matrix: &[f64], row: Slot, column: Slot) -> Complex64 {
        if !self.joins(row, column) {
            return Complex64::ZERO;
        }
        let (at, _) = self.entry(row, column);
        Complex64::new(matrix[at], matrix[at + 1])
    }

    /// Replaces one entry of a nodal admittance matrix.
    pub fn set_admittance(&self, matrix: &mut [f64], row: Slot, column: Slot, y: Complex64) {
        let (at, lanes) = self.entry(row, column);
        matrix[at..at + 2].copy_from_slice(&[y.re, y.im]);
        matrix[at + lanes..][..2].copy_from_slice(&[-y.im, y.re]);
    }

    /// Zeroes a slot's row and column, in its own pivot's block and in those of later pivots.
    pub fn clear_towards_later(&self, matrix: &mut [f64], slot: Slot) {
        if slot == EARTH {
            return;
        }
        let (k, own) = (self.owner(slot), &self.pivots[self.owner(slot)]);
        let first = 2 * (slot - own.first_slot) as usize;
        let links = self.links(k).iter().map(|it| (&self.pivots[it.other], it.lower, it.upper));
        for (other, lower, upper) in links.chain([(own, own.diagonal, own.diagonal)]) {
            matrix[lower + first * other.lanes()..][..2 * other.lanes()].fill(0.0);
            for column in 0..other.columns() {
                matrix[upper + column * own.lanes() + first..][..2].fill(0.0);
            }
        }
    }

    /// Adds a primitive admittance, whose rows and columns are at these slots.
    pub fn add_primitive(&self, matrix: &mut [f64], slots: &[Slot], y: &[Complex64]) {
        let mut first_row = 0;
        let same_pivot =
            |a: &Slot, b: &Slot| (*a == EARTH) == (*b == EARTH) && self.owner(*a) == self.owner(*b);
        for rows in slots.chunk_by(same_pivot) {
            let mut first_column = 0;
            for columns in slots.chunk_by(same_pivot) {
                if rows[0] != EARTH && columns[0] != EARTH {
                    let (r, c) = (self.owner(rows[0]), self.owner(columns[0]));
                    let (block, lanes) = (self.block(r, c), self.pivots[r].lanes());
                    for (i, row) in (first_row..).zip(rows) {
                        let down = 2 * (row - self.pivots[r].first_slot) as usize;
                        for (j, column) in (first_column..).zip(columns) {
                            let across = 2 * (column - self.pivots[c].first_slot) as usize;
                            let y: Complex64 = y[i * slots.len() + j];
                            add_at(matrix, (block + across * lanes + down, lanes), slope_of(y));
                        }
                    }
                }
                first_column += columns.len();
            }
            first_row += rows.len();
        }
    }

    /// The matrix of this pattern with which that of a larger one begins.
    pub fn start_of(&self, mut values: Reals) -> Reals {
        let is_mostly_spare = 4 * self.reals < 3 * values.len();
        values.truncate(self.reals);
        if is_mostly_spare { values.clone() } else { values }
    }
}

/// The currents of an admittance, for a real and for an imaginary volt.
fn slope_of(y: Complex64) -> [Complex64; 2] {
    [y, Complex64::new(-y.im, y.re)]
}

#[inline]
fn add_at(matrix: &mut [f64], (at, lanes): (usize, usize), slope: [Complex64; 2]) {
    for (at, amps) in [(at, slope[0]), (at + lanes, slope[1])] {
        matrix[at] += amps.re;
        matrix[at + 1] += amps.im;
    }
}
