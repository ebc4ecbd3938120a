//! The calls of the DSS C-API 0.14 that the host uses, as `dss_capi.h` and `dss_capi_ctx.h`
//! declare them.
//!
//! Every call is safe for the same reasons: its context is the library's own and is never freed, a
//! string that it is given outlives it, an array is an [`Array`] that only the library resizes, a
//! [`Handle`] lasts as long as the circuit, and the host has one thread.
#![expect(unsafe_code, reason = "it calls a C library")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::{ptr, slice};

type Context = *const c_void;
type Listener = extern "C" fn(Context, i32, i32, *mut c_void);

/// The version whose calls and whose script language these are.
const VERSION: &str = "0.14";

/// A circuit element. It lasts as long as its circuit, which is never cleared once it is asked for.
#[derive(Clone, Copy)]
pub struct Handle(*mut c_void);

/// An array that the library allocates, and uses again if the next result fits.
struct Array<T> {
    items: *mut T,
    /// The count, the capacity and a matrix's two sides.
    sizes: [i32; 4],
}

impl<T> Array<T> {
    fn new() -> Self {
        Self { items: ptr::null_mut(), sizes: [0; 4] }
    }

    fn fill(&mut self, call: impl FnOnce(*mut *mut T, *mut i32)) -> &[T] {
        call(&raw mut self.items, self.sizes.as_mut_ptr());
        match usize::try_from(self.sizes[0]) {
            // SAFETY: the library has just written that many items there.
            Ok(count) if !self.items.is_null() => unsafe {
                slice::from_raw_parts(self.items, count)
            },
            _ => &[],
        }
    }
}

macro_rules! calls {
    ($($field:ident: $symbol:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[derive(Clone, Copy)]
        struct Calls {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Calls {
            fn find(library: &libloading::Library) -> Result<Self, String> {
                let lacks = |symbol| format!("is not the DSS C-API {VERSION}: it has no `{symbol}`");
                // SAFETY: each has the type of its declaration, and the library is never unloaded.
                Ok(Self { $($field: *unsafe { library.get($symbol) }.map_err(|_| lacks($symbol))?,)* })
            }
        }
    };
}

calls! {
    prime: "ctx_Get_Prime"() -> Context;
    start: "ctx_DSS_Start"(Context, i32) -> u16;
    version: "ctx_DSS_Get_Version"(Context) -> *const c_char;
    allow_forms: "ctx_DSS_Set_AllowForms"(Context, u16);
    allow_editor: "ctx_DSS_Set_AllowEditor"(Context, u16);
    allow_programs: "ctx_DSS_Set_AllowDOScmd"(Context, u16);
    allow_change_dir: "ctx_DSS_Set_AllowChangeDir"(Context, u16);
    error_number: "ctx_Error_Get_Number"(Context) -> i32;
    error_place: "ctx_Error_Get_NumberPtr"(Context) -> *const i32;
    error_text: "ctx_Error_Get_Description"(Context) -> *const c_char;
    command: "ctx_Text_Set_Command"(Context, *const c_char);
    result: "ctx_Text_Get_Result"(Context) -> *const c_char;
    select: "ctx_Circuit_SetActiveElement"(Context, *const c_char) -> i32;
    selected: "ctx_CktElement_Get_Pointer"(Context) -> *mut c_void;
    is_enabled: "ctx_CktElement_Get_Enabled"(Context) -> u16;
    enable: "ctx_CktElement_Set_Enabled"(Context, u16);
    element_names: "ctx_Circuit_Get_AllElementNames"(Context, *mut *mut *mut c_char, *mut i32);
    node_names: "ctx_Circuit_Get_YNodeOrder"(Context, *mut *mut *mut c_char, *mut i32);
    voltages: "ctx_Circuit_Get_YNodeVarray"(Context, *mut *mut f64, *mut i32);
    losses: "ctx_Circuit_Get_Losses"(Context, *mut *mut f64, *mut i32);
    total_power: "ctx_Circuit_Get_TotalPower"(Context, *mut *mut f64, *mut i32);
    set_hour: "ctx_Solution_Set_Hour"(Context, i32);
    set_seconds: "ctx_Solution_Set_Seconds"(Context, f64);
    set_step: "ctx_Solution_Set_StepSize"(Context, f64);
    solve: "ctx_Solution_Solve"(Context);
    solve_instant: "ctx_Solution_SolveSnap"(Context);
    solve_frozen: "ctx_Solution_SolveNoControl"(Context);
    build_matrix: "ctx_Solution_BuildYMatrix"(Context, i32, i32);
    converged: "ctx_Solution_Get_Converged"(Context) -> u16;
    listen: "ctx_DSSEvents_RegisterAlt"(Context, i32, Listener) -> u16;
    set_initialised: "ctx_YMatrix_Set_SolutionInitialized"(Context, u16);
    run_queue: "ctx_CtrlQueue_DoAllQueue"(Context);
    queue_size: "ctx_CtrlQueue_Get_QueueSize"(Context) -> i32;
    queue: "ctx_CtrlQueue_Get_Queue"(Context, *mut *mut *mut c_char, *mut i32);
    select_load: "ctx_Loads_Set_Name"(Context, *const c_char);
    set_load_status: "ctx_Loads_Set_Status"(Context, i32);
    set_load_kw: "ctx_Loads_Set_kW"(Context, f64);
    set_load_kvar: "ctx_Loads_Set_kvar"(Context, f64);
    select_store: "ctx_Storages_Set_Name"(Context, *const c_char);
    set_charge: "ctx_Storages_Set_puSOC"(Context, f64);
    select_transformer: "ctx_Transformers_Set_Name"(Context, *const c_char);
    select_winding: "ctx_Transformers_Set_Wdg"(Context, i32);
    tap: "ctx_Transformers_Get_Tap"(Context) -> f64;
    select_capacitor: "ctx_Capacitors_Set_Name"(Context, *const c_char);
    steps: "ctx_Capacitors_Get_States"(Context, *mut *mut i32, *mut i32);
    currents: "Alt_CE_Get_Currents"(*mut *mut f64, *mut i32, *mut c_void);
    conductors: "Alt_CE_Get_NumConductors"(*mut c_void) -> i32;
    is_open: "Alt_CE_IsOpen"(*mut c_void, i32, i32) -> i32;
    variable: "Alt_PCE_Get_VariableValue"(*mut c_void, i32) -> f64;
}

/// The loaded library. An error that a call raises waits for the next [`check`](Self::check).
pub struct OpenDss {
    calls: Calls,
    context: Context,
    reals: Array<f64>,
    integers: Array<i32>,
    strings: Array<*mut c_char>,
}

fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the library's strings end in a zero, and last until its next call.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|_| format!("{text:?} holds a zero byte"))
}

impl OpenDss {
    /// An error continues a sentence that begins with the path.
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: the scenario names this library as the one to run.
        let library = unsafe { crate::peer::load_library(path) }
            .map_err(|cause| format!("cannot be loaded: {cause}"))?;
        let calls = Calls::find(Box::leak(Box::new(library)))?;
        let context = unsafe { (calls.prime)() };
        unsafe { (calls.start)(context, 0) };
        for allow in
            [calls.allow_forms, calls.allow_editor, calls.allow_programs, calls.allow_change_dir]
        {
            unsafe { allow(context, 0) };
        }
        let dss = Self::over(calls, context);
        match dss.version() {
            version if version.starts_with(&format!("{VERSION}.")) => Ok(dss),
            version => Err(format!("is version {version} of the DSS C-API, and not {VERSION}")),
        }
    }

    fn over(calls: Calls, context: Context) -> Self {
        Self { calls, context, reals: Array::new(), integers: Array::new(), strings: Array::new() }
    }

    /// The number in "DSS C-API Library version 0.14.5 revision ...".
    pub fn version(&self) -> String {
        let banner = text(unsafe { (self.calls.version)(self.context) });
        let mut words = banner.split_whitespace().skip_while(|&word| word != "version");
        words.nth(1).unwrap_or(&banner).to_owned()
    }

    pub fn has_error(&self) -> bool {
        // SAFETY: the number lasts as long as the context.
        unsafe { *(self.calls.error_place)(self.context) != 0 }
    }

    pub fn check(&self) -> Result<(), String> {
        match unsafe { (self.calls.error_number)(self.context) } {
            0 => Ok(()),
            number => {
                let words = text(unsafe { (self.calls.error_text)(self.context) });
                let words: Vec<_> = words.split_whitespace().collect();
                Err(format!("{} (error {number})", words.join(" ")))
            }
        }
    }

    /// Runs a command, and gives its result.
    pub fn command(&self, command: &str) -> Result<String, String> {
        unsafe { (self.calls.command)(self.context, c_string(command)?.as_ptr()) };
        self.check().map(|()| text(unsafe { (self.calls.result)(self.context) }))
    }

    fn select(
        &self,
        call: unsafe extern "C" fn(Context, *const c_char),
        name: &str,
    ) -> Result<(), String> {
        unsafe { call(self.context, c_string(name)?.as_ptr()) };
        self.check()
    }

    /// An element by its `class.name`, and whether it is enabled.
    pub fn element(&self, full_name: &str) -> Result<(Handle, bool), String> {
        let index = unsafe { (self.calls.select)(self.context, c_string(full_name)?.as_ptr()) };
        let (handle, enabled) = match index {
            0.. => (unsafe { (self.calls.selected)(self.context) }, unsafe {
                (self.calls.is_enabled)(self.context)
            }),
            _ => (ptr::null_mut(), 0),
        };
        self.check()?;
        let found = (!handle.is_null()).then_some((Handle(handle), enabled != 0));
        found.ok_or_else(|| format!("there is no {full_name}"))
    }

    /// Unlike an `edit`, it changes nothing else of the element.
    pub fn enable(&self, full_name: &str, enabled: bool) -> Result<(), String> {
        self.element(full_name)?;
        unsafe { (self.calls.enable)(self.context, enabled.into()) };
        self.check()
    }

    fn strings(
        &mut self,
        call: unsafe extern "C" fn(Context, *mut *mut *mut c_char, *mut i32),
    ) -> Vec<String> {
        let strings = self.strings.fill(|items, sizes| unsafe { call(self.context, items, sizes) });
        strings.iter().map(|&string| text(string)).collect()
    }

    fn reals(&mut self, call: unsafe extern "C" fn(Context, *mut *mut f64, *mut i32)) -> &[f64] {
        self.reals.fill(|items, sizes| unsafe { call(self.context, items, sizes) })
    }

    pub fn element_names(&mut self) -> Vec<String> {
        self.strings(self.calls.element_names)
    }

    /// Each node as `BUS.1`, in the order of the voltages.
    pub fn node_names(&mut self) -> Vec<String> {
        self.strings(self.calls.node_names)
    }

    /// In volts, as real and imaginary parts.
    pub fn voltages(&mut self) -> &[f64] {
        self.reals(self.calls.voltages)
    }

    /// In watts and vars.
    pub fn losses(&mut self) -> &[f64] {
        self.reals(self.calls.losses)
    }

    /// Into the sources, in kW and kvar.
    pub fn total_power(&mut self) -> &[f64] {
        self.reals(self.calls.total_power)
    }

    /// Into each conductor of each terminal, in amps.
    pub fn currents(&mut self, element: Handle) -> &[f64] {
        self.reals.fill(|items, sizes| unsafe { (self.calls.currents)(items, sizes, element.0) })
    }

    /// A step of a time series moves the clock on, and then solves.
    pub fn set_clock(&self, hour: i32, seconds: f64, step_s: f64) {
        unsafe { (self.calls.set_hour)(self.context, hour) };
        unsafe { (self.calls.set_seconds)(self.context, seconds) };
        unsafe { (self.calls.set_step)(self.context, step_s) };
    }

    /// Solves in the present mode, and tells whether it converged.
    pub fn solve(&self) -> Result<bool, String> {
        unsafe { (self.calls.solve)(self.context) };
        self.check().map(|()| unsafe { (self.calls.converged)(self.context) } != 0)
    }

    /// Solves with control at the present hour, and neither moves the clock nor ends a step.
    pub fn solve_instant(&self) -> Result<bool, String> {
        unsafe { (self.calls.solve_instant)(self.context) };
        self.check().map(|()| unsafe { (self.calls.converged)(self.context) } != 0)
    }

    pub fn build_matrix(&self) {
        const WHOLE_MATRIX: i32 = 2;
        unsafe { (self.calls.build_matrix)(self.context, WHOLE_MATRIX, 0) };
    }

    /// Solves at the present hour with no control, and tells whether it converged.
    pub fn solve_frozen(&self) -> Result<bool, String> {
        unsafe { (self.calls.solve_frozen)(self.context) };
        self.check().map(|()| unsafe { (self.calls.converged)(self.context) } != 0)
    }

    /// Calls `look` before each round of control, with a way to the circuit.
    pub fn on_each_round(&self, mut look: impl FnMut(&mut OpenDss) + 'static) {
        const CHECK_CONTROLS: i32 = 1;
        thread_local! {
            static LOOK: RefCell<Box<dyn FnMut()>> = RefCell::new(Box::new(|| {}));
        }
        extern "C" fn listener(_: Context, _event: i32, _step: i32, _: *mut c_void) {
            LOOK.with_borrow_mut(|look| look());
        }
        let mut twin = Self::over(self.calls, self.context);
        LOOK.set(Box::new(move || look(&mut twin)));
        unsafe { (self.calls.listen)(self.context, CHECK_CONTROLS, listener) };
    }

    /// The next solve does not start from the last one's voltages.
    pub fn forget_solution(&self) {
        unsafe { (self.calls.set_initialised)(self.context, 0) };
    }

    /// Carries out every pending control action, whenever it is due.
    pub fn run_queue(&mut self) {
        unsafe { (self.calls.run_queue)(self.context) };
    }

    /// The pending control actions, each a line that starts with its handle, hour and second.
    pub fn queue(&mut self) -> Vec<String> {
        match unsafe { (self.calls.queue_size)(self.context) } {
            0 => Vec::new(),
            _ => self.strings(self.calls.queue).into_iter().skip(1).collect(),
        }
    }

    /// Makes a load fixed at a power. Unlike an `edit`, it keeps the factors of the matrix.
    pub fn set_load(&self, name: &str, kw: f64, kvar: f64) -> Result<(), String> {
        const FIXED: i32 = 1;
        self.select(self.calls.select_load, name)?;
        unsafe { (self.calls.set_load_status)(self.context, FIXED) };
        unsafe { (self.calls.set_load_kw)(self.context, kw) };
        unsafe { (self.calls.set_load_kvar)(self.context, kvar) };
        Ok(())
    }

    pub fn set_charge(&self, store: &str, share: f64) -> Result<(), String> {
        self.select(self.calls.select_store, store)?;
        unsafe { (self.calls.set_charge)(self.context, share) };
        Ok(())
    }

    pub fn tap(&self, transformer: &str, winding: usize) -> Result<f64, String> {
        self.select(self.calls.select_transformer, transformer)?;
        unsafe { (self.calls.select_winding)(self.context, winding as i32 + 1) };
        Ok(unsafe { (self.calls.tap)(self.context) })
    }

    /// Whether a step of a bank is closed.
    pub fn step(&mut self, capacitor: &str, step: usize) -> Result<bool, String> {
        self.select(self.calls.select_capacitor, capacitor)?;
        let states = self
            .integers
            .fill(|items, sizes| unsafe { (self.calls.steps)(self.context, items, sizes) });
        Ok(states.get(step).is_some_and(|&state| state != 0))
    }

    /// Bit `k` is set if a terminal's conductor `k` is open.
    pub fn open_conductors(&self, element: Handle, terminal: usize) -> u64 {
        let is_open =
            |k: &i32| unsafe { (self.calls.is_open)(element.0, terminal as i32 + 1, k + 1) } != 0;
        (0..unsafe { (self.calls.conductors)(element.0) }.min(64))
            .filter(is_open)
            .map(|k| 1 << k)
            .sum()
    }

    /// A state variable of a store, counted from 1.
    pub fn variable(&self, store: Handle, number: i32) -> f64 {
        unsafe { (self.calls.variable)(store.0, number) }
    }
}

/// Does `work` in a copy of this process, so that it leaves no trace in this one.
#[cfg(unix)]
pub fn in_a_copy(work: impl FnOnce()) -> Result<(), String> {
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::{ForkResult, fork};
    // SAFETY: the host has one thread, so the copy inherits no lock that is held.
    match unsafe { fork() }.map_err(|error| format!("cannot copy the process: {error}"))? {
        ForkResult::Child => {
            work();
            // SAFETY: it ends the copy, without the library's clean-up.
            unsafe { nix::libc::_exit(0) }
        }
        ForkResult::Parent { child } => match waitpid(child, None) {
            Ok(WaitStatus::Exited(_, 0)) => Ok(()),
            status => Err(format!("a trial solve crashed: {status:?}")),
        },
    }
}

#[cfg(not(unix))]
pub fn in_a_copy(_work: impl FnOnce()) -> Result<(), String> {
    Err("on Windows, OpenDSS cannot give a value between a change and its solve; use the native engine".into())
}
