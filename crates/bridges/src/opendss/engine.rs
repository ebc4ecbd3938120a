//! One feeder in OpenDSS, through time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use gridloom_core::{Engine, Time};
use gridloom_grid::circuit::{Circuit, ElementId, ShapeKind};
use gridloom_grid::{
    Command, ControlMode, EngineOptions, Equipment, PowerFlowEngine, Setting, Solution, SolveError,
};

use super::alarms;
use super::answer::{Answer, Layout};
use super::edits::{Aspect, Editor, Original, cut_off_controls, is_held};
use super::link::{Launch, Link};
use super::names::Names;
use super::protocol::{Begin, Edit, Memory, Request, Step};
use super::queue::Queue;
use super::shapes::SteppedShapes;
use super::start::{self, StartError};
use super::state::Watchlist;

/// OpenDSS's clock is this far ahead, so that rounding never leaves it short of a shape's point.
const LEAD_S: f64 = 1e-6;

/// Steps have no length, so that no energy moves in them. But OpenDSS starts a store at its hour
/// only if that is within a share of the step, so a step at such an hour is this long.
const TRIGGER_STEP_S: f64 = 1e-4;

/// What OpenDSS says when its controllers keep undoing each other.
const HUNTING: &str = "Max Control Iterations Exceeded";

/// A feeder that OpenDSS solves, with its own models, shapes and controllers.
pub struct OpenDssEngine {
    link: Link,
    names: Arc<Names>,
    options: EngineOptions,
    watchlist: Watchlist,
    queue: Queue,
    answer: Answer,
    /// The last preview, while nothing has changed since.
    preview: Option<Answer>,
    /// What follows from the switches as they are now, once that has been worked out.
    layout: Option<Arc<Layout>>,
    /// What OpenDSS has yet to be told.
    untold: BTreeSet<(ElementId, Aspect)>,
    originals: BTreeMap<ElementId, Original>,
    told: Told,
    /// Whether there must be a new solution, and whether the controllers must look, though
    /// nothing may have changed.
    must_solve: bool,
    must_sample: bool,
    alarm: Time,
    /// When the present step of the inverter controls with memory ends, if any act.
    step_ends: Option<Time>,
}

/// How OpenDSS has been left.
struct Told {
    held: BTreeMap<ElementId, bool>,
    /// For each element.
    enabled: Vec<bool>,
    shapes: SteppedShapes,
}

impl OpenDssEngine {
    /// Runs a script in OpenDSS, and solves the snapshot from which a run starts. `circuit` is
    /// the script's, with the scenario's devices after its own in each list.
    pub fn start(
        launch: &Launch,
        script: &Path,
        mut circuit: Circuit,
        options: &EngineOptions,
    ) -> Result<(Equipment, Self), StartError> {
        let (mut link, names) = start::snapshot(launch, script, &mut circuit, options)?;
        let (names, equipment) = (Arc::new(names), Equipment::new(circuit, options));
        let circuit = equipment.circuit();
        let (watchlist, layout) =
            (Watchlist::new(circuit, &names), Layout::new(equipment.state(), &names)?);
        let count = names.first_probe + watchlist.probes.len();
        let (_, numbers) =
            link.ask(&Request::Watch(watchlist.probes.clone(), watchlist.in_rounds), count)?;
        start::series(&mut link, circuit, options)?;

        let told = Told {
            held: BTreeMap::new(),
            enabled: names.elements.iter().map(|it| circuit.element(it.id).enabled).collect(),
            shapes: SteppedShapes::new(&equipment, options.shapes)?,
        };
        let engine = Self {
            answer: Answer::new(&names, layout, numbers, &equipment),
            untold: start::switched(circuit).map(|id| (id, Aspect::Switches)).collect(),
            options: options.clone(),
            queue: Queue::default(),

            preview: None,
            layout: None,
            originals: BTreeMap::new(),
            must_solve: true,
            must_sample: true,
            alarm: Time::MAX,
            step_ends: alarms::inverter_step_end(&equipment)
                .filter(|_| options.controls != ControlMode::Off),
            link,
            names,
            watchlist,
            told,
        };
        Ok((equipment, engine))
    }

    /// Notes the settings that have been set or released.
    fn take_commands(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        for Command { setting, is_release } in std::mem::take(&mut equipment.commands) {
            let (id, aspect) = (setting.element(), Aspect::of(setting));
            if aspect == Aspect::Output && !self.originals.contains_key(&id) {
                let original = Original::ask(&mut self.link, equipment, &self.names, id)?;
                self.originals.insert(id, original);
            }
            if matches!(aspect, Aspect::Steps | Aspect::Switches) && equipment.changes.any() {
                self.layout = None;
            }
            self.must_sample |= is_release || matches!(aspect, Aspect::Tap(_) | Aspect::Steps);
            self.untold.insert((id, aspect));
            self.preview = None;
        }
        Ok(())
    }

    fn layout(&mut self, equipment: &Equipment) -> Result<Arc<Layout>, SolveError> {
        let known = self.layout.take().map(Ok);
        let layout = known.unwrap_or_else(|| Layout::new(equipment.state(), &self.names))?;
        Ok(self.layout.insert(layout).clone())
    }

    /// The elements that OpenDSS must enable or disable. Generation trips when it is cut off.
    fn enablings(&self, equipment: &Equipment, layout: &Arc<Layout>) -> Vec<(usize, bool)> {
        if Arc::ptr_eq(layout, &self.answer.layout) {
            return Vec::new();
        }
        let wanted = self.names.elements.iter().map(|entry| {
            let (state, phases) = (equipment.state(), equipment.circuit().element(entry.id).phases);
            let is_open = || (0..phases).all(|k| state.is_open(entry.id, 0, k));
            match entry.id {
                ElementId::Load(_) => state.is_enabled(entry.id) && !is_open(),
                id if id.is_device() => layout.topology.is_connected(id),
                _ => state.is_enabled(entry.id),
            }
        });
        wanted.enumerate().filter(|&(place, wanted)| wanted != self.told.enabled[place]).collect()
    }

    /// All that OpenDSS has yet to be told. It changes nothing here, since a preview leaves no trace.
    fn step(&self, equipment: &Equipment, layout: &Arc<Layout>) -> Result<Step, SolveError> {
        let (Self { names, told, .. }, now) = (self, equipment.clock.now);
        let (shapes, held) = (self.options.shapes, &told.held);
        let topology = &layout.topology;
        let mut editor = Editor { equipment, names, topology, shapes, held, edits: Vec::new() };
        let enablings = self.enablings(equipment, layout).into_iter();
        editor.edits.extend(enablings.map(|(place, enabled)| Edit::Enable(place, enabled)));
        let is_rewired = !Arc::ptr_eq(layout, &self.answer.layout);
        let both = [topology, &self.answer.layout.topology];
        let controls = if is_rewired { cut_off_controls(equipment.state(), both) } else { vec![] };
        for &(id, aspect) in self.untold.iter().chain(&controls) {
            match (aspect, id) {
                (Aspect::Tap(winding), ElementId::Transformer(i)) => editor.tap(i, winding)?,
                (Aspect::Steps, ElementId::Capacitor(i)) => editor.steps(i)?,
                (Aspect::Output, _) => editor.output(id, &self.originals[&id])?,
                _ => editor.switches(id),
            }
        }
        let mut edits = editor.edits;
        edits.extend(told.shapes.edits());
        for (index, store) in equipment.circuit().storage.iter().enumerate() {
            let kwh = equipment.store(index).stored_kwh(now);
            // Rounding must not leave a store that is empty with something to give.
            let margin = if kwh <= store.reserve_kwh { 1e-12 } else { 0.0 };
            let share = kwh / store.rated_kwh.max(f64::MIN_POSITIVE) - margin;
            edits.push(Edit::Charge(names.place(ElementId::Storage(index)), share));
        }
        let on_clock = |time: Time| self.options.start.secs_f64() + time.secs_f64();
        let clock_s =
            (on_clock(now) + LEAD_S).min(on_clock(equipment.next_event()) - LEAD_S / 10.0);
        let is_series = shapes != ShapeKind::None;
        let step_s =
            if is_series && alarms::is_trigger_hour(equipment) { TRIGGER_STEP_S } else { 0.0 };
        let clock_s = clock_s.max(self.queue.clock_s(now)).max(0.0);
        let begin = match is_rewired {
            true if start::holds_voltage(equipment.circuit()) => Begin::AfterTrial,
            true => Begin::Cold,
            false => Begin::Warm,
        };
        let (memory, step_s) = match self.step_ends {
            None => (Memory::None, step_s),
            Some(ends) => (
                if ends <= now { Memory::Advanced } else { Memory::Kept },
                self.options.ramp_step.secs_f64(),
            ),
        };
        Ok(Step { edits, begin, clock_s, step_s, memory })
    }

    /// A held device's demand follows its shape if only part of it is held, and its switch.
    fn note_outputs(&mut self, equipment: &Equipment) {
        let changed = equipment.changes.outputs.iter().copied();
        let held = changed.filter(|&id| self.originals.contains_key(&id) && is_held(equipment, id));
        self.untold.extend(held.map(|id| (id, Aspect::Output)));
    }

    fn note_told(&mut self, equipment: &Equipment, layout: &Arc<Layout>) {
        for (place, enabled) in self.enablings(equipment, layout) {
            self.told.enabled[place] = enabled;
        }
        for (id, aspect) in std::mem::take(&mut self.untold) {
            if aspect == Aspect::Output {
                self.told.held.insert(id, is_held(equipment, id));
            }
        }
        self.told.shapes.note_told();
        self.step_ends = self.step_ends.and_then(|_| alarms::inverter_step_end(equipment));
    }

    fn ask(
        &mut self,
        equipment: &Equipment,
        request: &Request,
        layout: Arc<Layout>,
    ) -> Result<(Answer, Vec<String>), SolveError> {
        let count = self.names.first_probe + self.watchlist.probes.len();
        let (queue, numbers) = self.link.ask(request, count)?;
        Ok((Answer::new(&self.names, layout, numbers, equipment), queue))
    }
}

impl PowerFlowEngine for OpenDssEngine {
    fn describe(&self) -> Engine {
        Engine { name: "opendss".into(), version: format!("DSS C-API {}", self.link.version) }
    }

    /// OpenDSS's devices fix their time at pickup, and its own timers need steps.
    fn check_protection(&self) -> Result<(), SolveError> {
        let why = "the OpenDSS engine does not model short circuits, relays that trip on their \
                   curves or ride-through; use the native one";
        Err(SolveError::Other(why.into()))
    }

    /// OpenDSS cannot take one quantity of one device from a controller of several.
    fn check(&self, equipment: &Equipment, setting: Setting) -> Result<(), SolveError> {
        let (circuit, id) = (equipment.circuit(), setting.element());
        if let Setting::Kw(ElementId::Load(index)) | Setting::Kvar(ElementId::Load(index)) = setting
            && circuit.loads[index].growth == 0.0
        {
            let problem = "cannot be set in OpenDSS, which multiplies it by its growth of 0".into();
            return Err(SolveError::Unusable { element: circuit.full_name(id), problem });
        }
        let acts = self.options.controls != ControlMode::Off;
        let mut inverters =
            circuit.inverter_controls.iter().filter(|it| it.enabled && it.devices.contains(&id));
        let ruler = match (setting, id) {
            (
                Setting::Kw(_) | Setting::Kvar(_) | Setting::Curtailment(_),
                ElementId::Generator(index),
            ) => (circuit.generator_dispatchers.iter())
                .find(|it| {
                    acts && it.enabled && it.generators.iter().any(|member| member.0 == index)
                })
                .map(|it| ("gendispatcher", &it.name)),
            (Setting::Kvar(_), _) => {
                inverters.find(|it| acts && it.sets_vars()).map(|it| (it.class(), &it.name))
            }
            (Setting::Kw(_), ElementId::Storage(store)) => (circuit.storage_controls.iter())
                .find(|it| acts && it.enabled && it.fleet.iter().any(|member| member.0 == store))
                .map(|it| ("storagecontroller", &it.name)),
            (Setting::Kw(_) | Setting::Curtailment(_), ElementId::PvSystem(_)) => {
                inverters.find(|it| it.limits_watts()).map(|it| (it.class(), &it.name))
            }
            _ => None,
        };
        ruler.map_or(Ok(()), |(class, name)| {
            let problem = format!("cannot be set in OpenDSS while {class}.{name} rules it");
            Err(SolveError::Unusable { element: circuit.full_name(id), problem })
        })
    }

    fn next_event(&self, equipment: &Equipment) -> Time {
        equipment.next_event().min(self.alarm)
    }

    fn run_events(&mut self, equipment: &mut Equipment) {
        equipment.run_events();
        self.told.shapes.advance(equipment, equipment.clock.now);
        // OpenDSS is asked even if gridloom expects no change, since it reads the shapes itself.
        self.must_sample = true;
        self.alarm = Time::MAX;
        self.preview = None;
    }

    fn solve(&mut self, equipment: &mut Equipment) -> Result<bool, SolveError> {
        self.take_commands(equipment)?;
        let mut is_new = std::mem::take(&mut self.must_solve) || equipment.changes.any();
        if !std::mem::take(&mut self.must_sample) && !is_new {
            return Ok(false);
        }
        self.preview = None;
        loop {
            self.note_outputs(equipment);
            let layout = self.layout(equipment)?;
            let step = self.step(equipment, &layout)?;
            self.note_told(equipment, &layout);
            let clock_s = step.clock_s;
            let (answer, queue) = self.ask(equipment, &Request::Solve(step), layout)?;
            self.queue.update(&queue, equipment.clock.now, clock_s).map_err(SolveError::Other)?;
            let moves = self.watchlist.enter(&answer, equipment);
            equipment.changes.clear();
            is_new |= moves.any || answer.differs(&self.answer, self.options.tolerance);
            if is_new {
                self.answer = answer;
            } else {
                self.answer.layout = answer.layout;
            }
            // What a controller has cut off must trip, and what it has restored must return.
            if !moves.topology {
                break;
            }
            self.layout = None;
        }
        self.alarm = match self.options.controls {
            ControlMode::Off => Time::MAX,
            _ => self.queue.next().min(alarms::next_alarm(equipment)),
        };
        Ok(is_new)
    }

    fn settle_controls(&mut self, equipment: &mut Equipment) -> Result<(), SolveError> {
        self.take_commands(equipment)?;
        // OpenDSS does not act in its last round. One more leaves hunting controls as the native
        // engine does.
        let rounds = start::ROUNDS + 1;
        self.link.commands(vec![format!("set controlmode=static maxcontroliter={rounds}")])?;
        let settled = match self.solve(equipment) {
            Err(SolveError::Other(why)) if why.contains(HUNTING) => {
                // A solve with the controls frozen reads back where they were left.
                self.link.commands(vec!["set controlmode=off".into()])?;
                self.must_solve = true;
                self.solve(equipment)?;
                let controller = "a controller in OpenDSS".into();
                Err(SolveError::ControlsHunt { controller, rounds: start::ROUNDS })
            }
            solved => Ok(solved.map(drop)?),
        };
        // The reset also ends the dead time of any capacitor that has just opened.
        let circuit = equipment.circuit();
        start::choose_mode(&mut self.link, circuit, &self.options)?;
        self.untold.extend(start::switched(circuit).map(|id| (id, Aspect::Switches)));
        (self.queue, self.alarm, self.must_solve) = (Queue::default(), Time::MAX, true);
        settled
    }

    fn solution(&self) -> &dyn Solution {
        &self.answer
    }

    fn preview(&mut self, equipment: &mut Equipment) -> Result<&dyn Solution, SolveError> {
        self.take_commands(equipment)?;
        if !self.must_solve && !equipment.changes.any() {
            return Ok(&self.answer);
        }
        let preview = match self.preview.take() {
            Some(preview) => preview,
            None => {
                self.note_outputs(equipment);
                let layout = self.layout(equipment)?;
                self.ask(equipment, &Request::Preview(self.step(equipment, &layout)?), layout)?.0
            }
        };
        Ok(self.preview.insert(preview))
    }

    fn curtailed_kw(&self, equipment: &Equipment) -> f64 {
        equipment.curtailed_kw(|id| self.answer.layout.topology.is_connected(id))
    }
}
