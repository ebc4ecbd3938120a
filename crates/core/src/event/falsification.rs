//! A checked `falsify`: which messages and values it strikes, and the arithmetic of a false value.

use super::Falsifier;
use super::spec::{Direction, FalsifySpec, PointUse};
use crate::input::{Selection, unknown};
use crate::names::matching;
use crate::network::Envelope;
use crate::telemetry::{Picture, RemotePoint};
use crate::units::LARGEST_NUMBER;
use crate::{Names, NodeId, Payload, Random, Time};

/// What every node of one `compromise` shares.
#[derive(Debug)]
pub(crate) struct Falsification {
    /// Its function, if it has one, has its code.
    pub spec: FalsifySpec,
    pub args: Payload,
    /// The SCADA points that it names, as rising indices into the picture.
    points: Vec<usize>,
    /// The nodes of `from` and of `to`, rising.
    ends: [Option<Vec<NodeId>>; 2],
}

impl FalsifySpec {
    fn shifts(&self) -> bool {
        self.value.is_some() || self.scale != 1.0 || self.offset != 0.0
    }

    pub(crate) fn is_noisy(&self) -> bool {
        self.noise > 0.0 || self.relative_noise > 0.0
    }

    /// Whether it has no more than `value`, `scale` and `offset`.
    pub(crate) fn is_plain(&self) -> bool {
        !(self.freeze || self.is_noisy() || self.ramp.is_some() || self.function.is_some())
    }

    fn check(&self) -> Result<(), &'static str> {
        let numbers = [self.value.unwrap_or(0.0), self.scale, self.offset];
        let is_deviation = |value: &f64| (0.0..=LARGEST_NUMBER).contains(value);
        let changes = self.shifts() || self.freeze || self.is_noisy();
        let (has_function, has_point) = (self.function.is_some(), self.point.is_some());
        let stands_alone = self.mark || has_function;
        let has_file = self.function.as_ref().is_some_and(Falsifier::is_in_file);
        let faults = [
            (!numbers.iter().all(|it| it.is_finite()), "`falsify` needs finite numbers"),
            (
                ![self.noise, self.relative_noise].iter().all(is_deviation),
                "`noise` and `relative_noise` must be numbers, and not negative",
            ),
            (self.ramp == Some(Time::ZERO), "`ramp` must be longer than zero"),
            (self.field.is_some() && has_point, "`falsify` takes `field` or `point`, not both"),
            (
                self.field.is_none() && !has_point && !stands_alone,
                "`falsify` needs either `field` or `point`",
            ),
            (self.only.is_some() && !has_point, "`only` needs `point`; for a `field`, see `from`"),
            (self.mark && has_function, "give either `mark` or `function`"),
            (
                stands_alone && (changes || self.ramp.is_some()),
                "`mark` and `function` do not go with `value`, `scale`, `offset`, `noise`, \
                 `freeze` or `ramp`",
            ),
            (
                self.value.is_some() && (self.scale != 1.0 || self.offset != 0.0),
                "give either `value`, or `scale` and `offset`",
            ),
            (self.freeze && self.shifts(), "give either `freeze`, or `value`, `scale` or `offset`"),
            (
                !changes && !stands_alone && (has_point || self.ramp.is_some()),
                "give either `freeze`, or `value`, `scale`, `offset` or `noise`",
            ),
            (!self.args.is_empty() && !has_function, "`args` needs `function`"),
            (
                (self.folder.is_some() || !self.data.is_empty()) && !has_file,
                "`folder` and `data` need a `function` written as `module:function`",
            ),
        ];
        faults.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, why)| Err(why))
    }
}

impl Falsification {
    /// `functions` are those that the program has added.
    pub fn new(
        spec: &FalsifySpec,
        names: &Names,
        picture: &Picture,
        functions: &[Falsifier],
    ) -> Result<Falsification, String> {
        spec.check()?;
        let mut spec = spec.clone();
        if let Some(function) = spec.function.as_mut().filter(|it| !it.has_code()) {
            *function = find_function(function.name(), functions)?;
        }
        let nodes = |selection: &Selection| {
            let mut nodes = selection.expand(|selector| names.nodes.select(selector))?;
            nodes.sort_unstable();
            if nodes.is_empty() {
                Err("`from` and `to` must name a node".to_owned())
            } else {
                Ok(nodes)
            }
        };
        let [from, to] = [&spec.from, &spec.to].map(|it| it.as_ref().map(nodes).transpose());
        let args = Payload::from_json(&spec.args.clone().into());
        let mut how = Falsification { spec, args, points: Vec::new(), ends: [from?, to?] };
        let Some(pattern) = how.spec.point.as_deref().map(str::to_lowercase) else {
            return Ok(how);
        };
        let names = Vec::from_iter(picture.points.iter().map(RemotePoint::name));
        let names = || names.iter().map(String::as_str);
        how.points = matching("SCADA point", &pattern, names())
            .map_err(|_| unknown("SCADA point", &pattern, names()))?;
        if how.struck(picture).next().is_none() {
            return Err(format!("the point map has `{pattern}`, but not for this use"));
        }
        Ok(how)
    }

    /// Whether a message that the compromised `node` has picked goes in the chosen direction.
    pub fn looks_at(&self, node: NodeId, message: &Envelope) -> bool {
        let direction = match node {
            _ if node == message.from => Direction::Outgoing,
            _ if node == message.to => Direction::Incoming,
            _ => Direction::Forwarded,
        };
        let is_among = |(nodes, end): (&Option<Vec<NodeId>>, NodeId)| {
            nodes.as_ref().is_none_or(|nodes| nodes.binary_search(&end).is_ok())
        };
        self.spec.direction.is_none_or(|chosen| chosen == direction)
            && self.ends.iter().zip([message.from, message.to]).all(is_among)
    }

    /// Whether it strikes the measurements, or the commands, of a point of the picture.
    pub fn strikes(&self, point: usize, is_command: bool) -> bool {
        let usage = if is_command { PointUse::Commands } else { PointUse::Measurements };
        self.points.binary_search(&point).is_ok()
            && self.spec.only.is_none_or(|only| only == usage)
            && !(is_command && self.spec.freeze)
    }

    /// The field or the points, as written.
    pub fn subject(&self) -> Option<&str> {
        self.spec.field.as_deref().or(self.spec.point.as_deref())
    }

    /// What it does, in a few words.
    pub fn description(&self) -> String {
        let verb = match self.spec {
            FalsifySpec { mark: true, .. } => "mark",
            FalsifySpec { freeze: true, .. } => "freeze",
            _ => "falsify",
        };
        format!("{verb} {}", self.subject().unwrap_or("messages"))
    }

    /// The points that it changes.
    pub fn point_names(&self, picture: &Picture) -> Vec<String> {
        self.struck(picture).filter(|_| !self.spec.mark).map(RemotePoint::name).collect()
    }

    /// The named points that the map has in a use that it strikes.
    fn struck<'a>(&self, picture: &'a Picture) -> impl Iterator<Item = &'a RemotePoint> {
        self.points.iter().filter_map(|&index| {
            let point = &picture.points[index];
            let is_struck = (point.measurement.is_some() && self.strikes(index, false))
                || (point.command.is_some() && self.strikes(index, true));
            is_struck.then_some(point)
        })
    }

    /// The false value for a true one, `elapsed` after the event began. `base` is the frozen value,
    /// or else the true one. A yes or no takes no noise, and changes half-way through a ramp.
    pub fn false_value(
        &self,
        [truth, base]: [f64; 2],
        is_binary: bool,
        elapsed: Time,
        random: &mut Random,
    ) -> f64 {
        let spec = &self.spec;
        let mut full = spec.value.unwrap_or(base * spec.scale + spec.offset);
        if spec.is_noisy() && !is_binary {
            full += libm::hypot(spec.noise, spec.relative_noise * full) * random.normal();
        }
        match spec.ramp.map_or(1.0, |ramp| elapsed.secs_f64() / ramp.secs_f64()) {
            share if share >= 1.0 || (is_binary && share >= 0.5) => full,
            _ if is_binary => truth,
            share => truth + share * (full - truth),
        }
    }
}

fn find_function(name: &str, functions: &[Falsifier]) -> Result<Falsifier, String> {
    functions.iter().find(|it| it.name() == name).cloned().ok_or_else(|| {
        format!(
            "{}; add it with `Scenario.add_falsifier` in Python or `Scenario::with_falsifier` in \
             Rust. Only a scenario's own events can name a Python file, as `module:function`",
            unknown("function", name, functions.iter().map(Falsifier::name))
        )
    })
}
