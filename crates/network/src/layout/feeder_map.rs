//! Where a feeder's buses are, in metres.
//!
//! A feeder's x and y have no stated unit, and many are only a drawing. So they are held against
//! the lengths of its lines.

use std::f64::consts::PI;

use gridloom_core::grid::Inventory;

use super::feeder_tree::{Connection, FeederTree};
use super::{apart, bounds};
use crate::spec::Coordinates;

type Point = [f64; 2];

const METRES_PER_DEGREE: f64 = 111_195.0;
const UNITS: [(Coordinates, f64); 5] = [
    (Coordinates::M, 1.0),
    (Coordinates::Km, 1e3),
    (Coordinates::Ft, 0.3048),
    (Coordinates::Kft, 304.8),
    (Coordinates::Mi, 1609.344),
];
/// A line's length over the distance between its ends, if a unit is the right one. Lines sag and
/// turn corners.
const DETOURS: std::ops::RangeInclusive<f64> = 0.95..=1.25;
/// What a drawing may add to the lines that it draws too long, as a share of all lines' length.
const MOST_STRETCH: f64 = 0.5;
/// The space between feeders that are set side by side, as a share of the largest.
const GAP: f64 = 0.1;

/// How coordinates become metres.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    /// A map, with this many metres to a unit.
    Map(f64),
    /// A map in degrees, whose longitude is the coordinate with this index.
    Geographic { east: usize },
    /// A drawing, with this many metres to a unit on the whole.
    Schematic(f64),
    /// There are no coordinates to go by.
    None,
}

/// One feeder's coordinates and lengths, by branch.
struct FeederGeometry<'a> {
    tree: &'a FeederTree,
    coordinates: Vec<Option<Point>>,
    lengths: Vec<Option<f64>>,
}

/// Where the buses are, by feeder and branch.
#[derive(Default)]
pub(super) struct FeederMap {
    pub places: Vec<Vec<Point>>,
    /// Whether the place follows from the bus's coordinates, and not from a line's length alone.
    pub is_drawn: Vec<Vec<bool>>,
}

/// The map of these trees, or the index of a feeder whose size cannot be told.
/// `usual_length` stands in for the lengths that have no unit.
pub(super) fn locate(
    trees: &[FeederTree],
    inventory: &Inventory,
    unit: Coordinates,
    usual_length: Option<f64>,
) -> Result<FeederMap, usize> {
    let geometries: Vec<_> =
        trees.iter().map(|tree| FeederGeometry::new(tree, inventory, usual_length)).collect();
    let scale = |(index, geometry): (usize, &FeederGeometry)| geometry.scale(unit).ok_or(index);
    let scales = geometries.iter().enumerate().map(scale).collect::<Result<Vec<_>, _>>()?;
    let origins: Vec<Point> = geometries.iter().map(FeederGeometry::origin).collect();
    let mut distinct = origins.clone();
    distinct.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    distinct.dedup();
    // Feeders from one substation share a source, but copies of one feeder share all.
    let copies = distinct.len() < origins.len() && has_copies(&geometries);
    let one_map = !copies
        && scales.iter().all(|&scale| {
            scale == scales[0] && matches!(scale, Scale::Map(_) | Scale::Geographic { .. })
        });
    let place = |(index, geometry): (usize, &FeederGeometry)| {
        geometry.places(scales[index], origins[if one_map { 0 } else { index }])
    };
    let mut places: Vec<_> = geometries.iter().enumerate().map(place).collect();
    if !one_map && places.len() > 1 {
        set_side_by_side(&mut places);
    }
    let is_drawn = |(geometry, &scale): (&FeederGeometry, &Scale)| {
        geometry.coordinates.iter().map(|at| at.is_some() && scale != Scale::None).collect()
    };
    Ok(FeederMap { places, is_drawn: geometries.iter().zip(&scales).map(is_drawn).collect() })
}

fn has_copies(geometries: &[FeederGeometry]) -> bool {
    let outline = |geometry: &FeederGeometry| {
        bounds(geometry.coordinates.iter().flatten().copied())
            .map(|corner| corner.map(f64::to_bits))
    };
    let mut outlines: Vec<_> = geometries.iter().map(outline).collect();
    outlines.sort_unstable();
    outlines.windows(2).any(|pair| pair[0] == pair[1])
}

fn set_side_by_side(feeders: &mut [Vec<Point>]) {
    let boxes: Vec<_> = feeders.iter().map(|places| bounds(places.iter().copied())).collect();
    let largest =
        |axis: usize| boxes.iter().map(|[low, high]| high[axis] - low[axis]).fold(1.0, f64::max);
    let pitch = [0, 1].map(|axis| largest(axis) * (1.0 + GAP));
    let columns = square_side(feeders.len());
    for (index, (places, [low, _])) in feeders.iter_mut().zip(&boxes).enumerate() {
        let tile = [index % columns, index / columns];
        for place in places {
            *place = [0, 1].map(|axis| place[axis] - low[axis] + pitch[axis] * tile[axis] as f64);
        }
    }
}

/// The side of the least square with room for `count` things.
pub(super) fn square_side(count: usize) -> usize {
    count.saturating_sub(1).isqrt() + 1
}

impl<'a> FeederGeometry<'a> {
    fn new(
        tree: &'a FeederTree,
        inventory: &Inventory,
        usual_length: Option<f64>,
    ) -> FeederGeometry<'a> {
        let given = tree.branches.iter().map(|branch| inventory.buses[branch.bus].coordinates);
        let mut coordinates: Vec<_> =
            given.map(|at| at.filter(|at| at.iter().all(|x| x.is_finite()))).collect();
        // Exports write 0, 0 for a bus that has no place. It shows by lying far outside the rest.
        let [low, high] =
            bounds(coordinates.iter().flatten().copied().filter(|&at| at != [0.0; 2]));
        let nearest = [0, 1].map(|axis| low[axis].max(0.0).min(high[axis]));
        if apart(nearest, [0.0; 2]) > 10.0 * apart(low, high) && low != high {
            coordinates.iter_mut().for_each(|at| *at = at.filter(|&at| at != [0.0; 2]));
        }
        let length = |connection| match connection {
            Connection::Measured(metres) => Some(metres),
            Connection::Unmeasured => usual_length,
            Connection::Direct => Some(0.0),
        };
        let lengths = tree.branches.iter().map(|branch| length(branch.connection)).collect();
        FeederGeometry { tree, coordinates, lengths }
    }

    /// The coordinates nearest to the source.
    fn origin(&self) -> Point {
        self.coordinates.iter().flatten().next().copied().unwrap_or_default()
    }

    fn scale(&self, unit: Coordinates) -> Option<Scale> {
        let drawn = self.coordinates.iter().flatten().any(|&at| at != self.origin());
        let count =
            |wanted: fn(&Option<f64>) -> bool| self.lengths.iter().filter(|l| wanted(l)).count();
        // A few lines without a unit, which are mostly switches, count as having no length.
        let measured = count(Option::is_none) <= count(|length| length.is_some_and(|m| m > 0.0));
        let by_lengths = measured.then_some(Scale::None);
        match unit {
            _ if !drawn => by_lengths,
            Coordinates::Ignored => by_lengths,
            Coordinates::Degrees => self.geographic_scales().next(),
            Coordinates::Auto => {
                self.fit(measured).filter(|&it| self.is_to_scale(it)).or(by_lengths)
            }
            Coordinates::Fitted => self.fit(measured).or(by_lengths),
            _ => {
                UNITS.iter().find(|(name, _)| *name == unit).map(|&(_, metres)| Scale::Map(metres))
            }
        }
    }

    /// The ways in which the coordinates could be degrees.
    fn geographic_scales(&self) -> impl Iterator<Item = Scale> {
        let possible = |&east: &usize| {
            let mut all = self.coordinates.iter().flatten();
            all.all(|at| at[east].abs() <= 360.0 && at[1 - east].abs() < 90.0)
        };
        [0, 1].into_iter().filter(possible).map(|east| Scale::Geographic { east })
    }

    fn fit(&self, measured: bool) -> Option<Scale> {
        let Some(per_unit) = self.detour(Scale::Map(1.0)).filter(|_| measured) else {
            // No drawing is so small and so far from its origin.
            let corners @ [low, high] = bounds(self.coordinates.iter().flatten().copied());
            let geographic =
                apart(low, high) < 0.5 && apart(super::centre(corners), [0.0; 2]) > 5.0;
            return self.geographic_scales().next().filter(|_| geographic);
        };
        let maps = UNITS.iter().map(|&(_, metres)| Scale::Map(metres));
        let fits =
            |&scale: &Scale| self.detour(scale).is_some_and(|ratio| DETOURS.contains(&ratio));
        Some(maps.chain(self.geographic_scales()).find(fits).unwrap_or(Scale::Schematic(per_unit)))
    }

    /// No line's ends are further apart than it is long, so a drawing may stretch them only a little.
    fn is_to_scale(&self, scale: Scale) -> bool {
        let ratios = self.ratios(scale);
        let excess: f64 =
            ratios.iter().map(|(ratio, metres)| (metres / ratio - metres).max(0.0)).sum();
        let total: f64 = ratios.iter().map(|(_, metres)| metres).sum();
        !matches!(scale, Scale::Schematic(_)) || excess <= MOST_STRETCH * total
    }

    /// For each line: its length over the distance between its ends, and its length.
    fn ratios(&self, scale: Scale) -> Vec<(f64, f64)> {
        let origin = self.origin();
        let ratio = |index: usize| {
            let ends =
                [self.coordinates[index]?, self.coordinates[self.tree.branches[index].parent]?];
            let [a, b] = ends.map(|at| project(at, scale, origin));
            let metres = self.lengths[index].filter(|&metres| metres > 0.0 && a != b)?;
            Some((metres / apart(a, b), metres))
        };
        (0..self.lengths.len()).filter_map(ratio).collect()
    }

    /// That ratio at the median metre of line.
    fn detour(&self, scale: Scale) -> Option<f64> {
        let mut ratios = self.ratios(scale);
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut to_middle = ratios.iter().map(|(_, metres)| metres).sum::<f64>() / 2.0;
        let middle = ratios.iter().find(|(_, metres)| {
            to_middle -= metres;
            to_middle <= 0.0
        });
        middle.map(|&(ratio, _)| ratio)
    }

    /// A bus with no coordinates lies one line's length from its parent. Each subtree fans out
    /// over an angle in proportion to its leaves, so that branches do not cross.
    fn places(&self, scale: Scale, origin: Point) -> Vec<Point> {
        let branches = &self.tree.branches;
        let mut leaves = vec![0.0_f64; branches.len()];
        for index in (1..branches.len()).rev() {
            leaves[index] = leaves[index].max(1.0);
            leaves[branches[index].parent] += leaves[index];
        }
        let known = |at: Option<Point>| {
            at.filter(|_| scale != Scale::None).map(|at| project(at, scale, origin))
        };
        let mut places = vec![known(Some(self.origin())).unwrap_or_default(); branches.len()];
        let mut fanned = vec![-PI / 2.0; branches.len()];
        for (index, branch) in branches.iter().enumerate().skip(1) {
            let (from, angle) = (fanned[branch.parent], PI * leaves[index] / leaves[0]);
            fanned[index] = from;
            fanned[branch.parent] = from + angle;
            places[index] = known(self.coordinates[index]).unwrap_or_else(|| {
                let ([x, y], metres) = (places[branch.parent], self.lengths[index].unwrap_or(0.0));
                let (sin, cos) = libm::sincos(from + angle / 2.0);
                [x + metres * cos, y + metres * sin]
            });
        }
        places
    }
}

/// A map keeps its own origin, so that positions in the scenario can be read off it.
fn project(at: Point, scale: Scale, origin: Point) -> Point {
    match scale {
        Scale::Map(metres) | Scale::Schematic(metres) => at.map(|x| x * metres),
        Scale::Geographic { east } => {
            let north = 1 - east;
            let eastward = (at[east] - origin[east] + 540.0).rem_euclid(360.0) - 180.0;
            let narrowing = libm::cos(origin[north].to_radians());
            [eastward * narrowing, at[north] - origin[north]].map(|x| x * METRES_PER_DEGREE)
        }
        Scale::None => at,
    }
}
