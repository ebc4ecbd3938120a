//! The part of HELICS's C interface that is used, as `helics_api.h` of release 3.6 declares it.
#![expect(unsafe_code, reason = "calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use libloading::Library;

const FLAG_TERMINATE_ON_ERROR: c_int = 72;
const PROPERTY_LOG_LEVEL: c_int = 271;
const LOG_LEVEL_NO_PRINT: c_int = -4;
const TYPE_STRING: c_int = 0;
const TYPE_DOUBLE: c_int = 1;
const TYPE_INT: c_int = 2;
const ERROR_EXECUTION_FAILURE: c_int = -14;
/// A value starts with a header of this length; a `double` or an integer has 8 more bytes.
const VALUE_HEADER: usize = 8;

/// An object of the library. Only this file makes one, from what the library returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(*mut c_void);

// SAFETY: no object belongs to a thread. Cores and brokers may be called from several at once, and
// an `Interrupter` only queues a message with its core; a `FederateHandle` is not `Sync`.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

#[repr(C)]
struct Error {
    code: i32,
    message: Text,
}

type Text = *const c_char;
type Out = *mut Error;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "the library's own names")]
        pub(super) struct Api {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            fn find_in(library: &Library) -> Result<Api, String> {
                let lacks = |name| format!("it has no function `{name}`");
                // SAFETY: the types are those of the header.
                Ok(Api {$($name: *unsafe { library.get(stringify!($name)) }
                    .map_err(|_| lacks(stringify!($name)))?,)*})
            }
        }
    };
}

functions! {
    helicsGetVersion() -> Text;
    helicsCreateBroker(Text, Text, Text, Out) -> Handle;
    helicsBrokerIsConnected(Handle) -> c_int;
    helicsBrokerWaitForDisconnect(Handle, c_int, Out) -> c_int;
    helicsBrokerGlobalError(Handle, c_int, Text, Out);
    helicsBrokerDisconnect(Handle, Out);
    helicsBrokerDestroy(Handle);
    helicsCreateCore(Text, Text, Text, Out) -> Handle;
    helicsCoreGetIdentifier(Handle) -> Text;
    helicsCoreWaitForDisconnect(Handle, c_int, Out) -> c_int;
    helicsCoreGlobalError(Handle, c_int, Text, Out);
    helicsCoreDisconnect(Handle, Out);
    helicsCoreDestroy(Handle);
    helicsCreateQuery(Text, Text) -> Handle;
    helicsQueryCoreExecute(Handle, Handle, Out) -> Text;
    helicsQueryBrokerExecute(Handle, Handle, Out) -> Text;
    helicsQueryFree(Handle);
    helicsCreateFederateInfo() -> Handle;
    helicsFederateInfoSetCoreName(Handle, Text, Out);
    helicsFederateInfoSetCoreTypeFromString(Handle, Text, Out);
    helicsFederateInfoSetFlagOption(Handle, c_int, c_int, Out);
    helicsFederateInfoSetIntegerProperty(Handle, c_int, c_int, Out);
    helicsFederateInfoFree(Handle);
    helicsCreateCombinationFederate(Text, Handle, Out) -> Handle;
    helicsFederateEnterInitializingMode(Handle, Out);
    helicsFederateEnterExecutingMode(Handle, Out);
    helicsFederateRequestTime(Handle, f64, Out) -> f64;
    helicsFederateDestroy(Handle);
    helicsFederateRegisterGlobalPublication(Handle, Text, c_int, Text, Out) -> Handle;
    helicsPublicationPublishDouble(Handle, f64, Out);
    helicsFederateRegisterSubscription(Handle, Text, Text, Out) -> Handle;
    helicsInputGetPublicationType(Handle) -> Text;
    helicsInputGetInjectionUnits(Handle) -> Text;
    helicsFederateRegisterGlobalEndpoint(Handle, Text, Text, Out) -> Handle;
    helicsEndpointSubscribe(Handle, Text, Out);
    helicsEndpointGetMessage(Handle) -> Handle;
    helicsEndpointSendMessage(Handle, Handle, Out);
    helicsEndpointSendBytesTo(Handle, *const u8, c_int, Text, Out);
    helicsFederateCreateMessage(Handle, Out) -> Handle;
    helicsMessageSetDestination(Handle, Text, Out);
    helicsMessageSetOriginalSource(Handle, Text, Out);
    helicsMessageSetOriginalDestination(Handle, Text, Out);
    helicsMessageSetTime(Handle, f64, Out);
    helicsMessageSetData(Handle, *const u8, c_int, Out);
    helicsMessageGetSource(Handle) -> Text;
    helicsMessageGetOriginalDestination(Handle) -> Text;
    helicsMessageGetTime(Handle) -> f64;
    helicsMessageGetMessageID(Handle) -> c_int;
    helicsMessageGetByteCount(Handle) -> c_int;
    helicsMessageGetBytesPointer(Handle) -> *const u8;
    helicsMessageFree(Handle);
    helicsWrapDataInBuffer(*mut u8, c_int, c_int) -> Handle;
    helicsDataBufferType(Handle) -> c_int;
    helicsDataBufferToDouble(Handle) -> f64;
    helicsDataBufferFree(Handle);
}

/// Calls a function whose last argument takes its error.
macro_rules! attempt {
    ($api:expr, $name:ident($($argument:expr),*)) => {{
        let mut error = Error { code: 0, message: c"".as_ptr() };
        // SAFETY: the handles are alive, and the texts last until the end of the statement.
        let result = unsafe { ($api.$name)($($argument,)* &mut error) };
        if error.code == 0 { Ok(result) } else { Err(read(error.message)) }
    }};
}

/// Calls a function that cannot fail.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: as for `attempt`.
        unsafe { ($api.$name)($($argument),*) }
    };
}

fn c(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

fn read(text: Text) -> String {
    // SAFETY: the library gives null or a terminated string, which is copied at once.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().trim().to_owned()
}

impl Api {
    /// The library is never unloaded, since its threads may outlive a run.
    pub fn load(path: &Path) -> Result<&'static Api, String> {
        // SAFETY: the user has named this library to be run.
        let library = unsafe { crate::peer::load_library(path) }?;
        let api = Api::find_in(&library)?;
        Box::leak(Box::new(library));
        match api.version() {
            version if version.starts_with("3.") => Ok(Box::leak(Box::new(api))),
            version => Err(format!("it is release {version}, not 3")),
        }
    }

    pub fn version(&self) -> String {
        read(call!(self, helicsGetVersion())).split(' ').next().unwrap_or_default().into()
    }

    /// The number in a published value, if it is a `double`, an integer or the text of a number.
    pub fn number_in(&self, data: &mut [u8]) -> Option<f64> {
        let length = c_int::try_from(data.len()).ok().filter(|_| data.len() > VALUE_HEADER)?;
        let buffer = call!(self, helicsWrapDataInBuffer(data.as_mut_ptr(), length, length));
        let number = match call!(self, helicsDataBufferType(buffer)) {
            TYPE_DOUBLE | TYPE_INT if data.len() == VALUE_HEADER + 8 => {
                Some(call!(self, helicsDataBufferToDouble(buffer)))
            }
            // The library would read "12 kW or so" as 12.
            TYPE_STRING => String::from_utf8_lossy(&data[VALUE_HEADER..]).trim().parse().ok(),
            _ => None,
        };
        call!(self, helicsDataBufferFree(buffer));
        number
    }
}

/// A core or a broker. Dropping it disconnects it.
pub(super) struct CoreOrBroker {
    api: &'static Api,
    handle: Handle,
    is_broker: bool,
}

impl CoreOrBroker {
    pub fn broker(api: &'static Api, kind: &str, options: &str) -> Result<CoreOrBroker, String> {
        let made =
            attempt!(api, helicsCreateBroker(c(kind).as_ptr(), c"".as_ptr(), c(options).as_ptr()));
        let broker = CoreOrBroker { api, handle: made?, is_broker: true };
        let connected = call!(api, helicsBrokerIsConnected(broker.handle)) != 0;
        if connected { Ok(broker) } else { Err("it is not connected".into()) }
    }

    pub fn core(api: &'static Api, kind: &str, options: &str) -> Result<CoreOrBroker, String> {
        let made =
            attempt!(api, helicsCreateCore(c(kind).as_ptr(), c"".as_ptr(), c(options).as_ptr()));
        Ok(CoreOrBroker { api, handle: made?, is_broker: false })
    }

    /// The answer of `target`, or null if it gives none.
    pub fn ask(&self, target: &str, question: &str) -> serde_json::Value {
        let query = call!(self.api, helicsCreateQuery(c(target).as_ptr(), c(question).as_ptr()));
        let answer = if self.is_broker {
            attempt!(self.api, helicsQueryBrokerExecute(query, self.handle))
        } else {
            attempt!(self.api, helicsQueryCoreExecute(query, self.handle))
        };
        let answer = serde_json::from_str(&answer.map(read).unwrap_or_default());
        call!(self.api, helicsQueryFree(query));
        answer.ok().filter(|it: &serde_json::Value| it.get("error").is_none()).unwrap_or_default()
    }

    /// Ends the whole federation, with an error for each federate. It does not wait.
    pub fn fail(&self, why: &str) {
        let (code, why) = (ERROR_EXECUTION_FAILURE, c(why));
        let _ = if self.is_broker {
            attempt!(self.api, helicsBrokerGlobalError(self.handle, code, why.as_ptr()))
        } else {
            attempt!(self.api, helicsCoreGlobalError(self.handle, code, why.as_ptr()))
        };
    }

    /// Whether it disconnects within so many milliseconds, as it does when its federates have.
    pub fn ends_within(&self, ms: c_int) -> bool {
        let ended = if self.is_broker {
            attempt!(self.api, helicsBrokerWaitForDisconnect(self.handle, ms))
        } else {
            attempt!(self.api, helicsCoreWaitForDisconnect(self.handle, ms))
        };
        ended != Ok(0)
    }

    /// Also ends the questions that other threads are waiting on.
    pub fn disconnect(&self) {
        let _ = if self.is_broker {
            attempt!(self.api, helicsBrokerDisconnect(self.handle))
        } else {
            attempt!(self.api, helicsCoreDisconnect(self.handle))
        };
    }
}

impl Drop for CoreOrBroker {
    fn drop(&mut self) {
        if self.is_broker {
            call!(self.api, helicsBrokerDestroy(self.handle))
        } else {
            call!(self.api, helicsCoreDestroy(self.handle))
        }
    }
}

/// A message, with the fields that are used.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct RawMessage {
    /// The endpoint at the other end.
    pub peer: String,
    /// Only when sending.
    pub original_source: String,
    pub original_destination: String,
    pub seconds: f64,
    /// Only when receiving. A core numbers its messages in the order sent.
    pub id: i32,
    pub data: Vec<u8>,
}

/// A federate and its interfaces, each kind numbered in the order added. Dropping it disconnects it.
pub(super) struct FederateHandle {
    api: &'static Api,
    handle: Handle,
    publications: Vec<Handle>,
    inputs: Vec<Handle>,
    endpoints: Vec<Handle>,
    interrupter: Arc<Mutex<Option<Handle>>>,
    one_thread: std::marker::PhantomData<*const ()>,
}

impl FederateHandle {
    pub fn new(core: &CoreOrBroker, kind: &str, name: &str) -> Result<FederateHandle, String> {
        let api = core.api;
        let info = call!(api, helicsCreateFederateInfo());
        let create = || {
            let core = call!(api, helicsCoreGetIdentifier(core.handle));
            attempt!(api, helicsFederateInfoSetCoreName(info, core))?;
            attempt!(api, helicsFederateInfoSetCoreTypeFromString(info, c(kind).as_ptr()))?;
            attempt!(api, helicsFederateInfoSetFlagOption(info, FLAG_TERMINATE_ON_ERROR, 1))?;
            let (level, silent) = (PROPERTY_LOG_LEVEL, LOG_LEVEL_NO_PRINT);
            attempt!(api, helicsFederateInfoSetIntegerProperty(info, level, silent))?;
            attempt!(api, helicsCreateCombinationFederate(c(name).as_ptr(), info))
        };
        let handle = create();
        call!(api, helicsFederateInfoFree(info));
        let (publications, inputs, endpoints, interrupter, one_thread) = Default::default();
        Ok(FederateHandle {
            api,
            handle: handle?,
            publications,
            inputs,
            endpoints,
            interrupter,
            one_thread,
        })
    }

    pub fn add_publication(&mut self, name: &str, unit: &str) -> Result<(), String> {
        let (texts, member) = ((c(name), c(unit)), self.handle);
        let (name, unit) = (texts.0.as_ptr(), texts.1.as_ptr());
        let made = attempt!(
            self.api,
            helicsFederateRegisterGlobalPublication(member, name, TYPE_DOUBLE, unit)
        );
        made.map(|publication| self.publications.push(publication))
    }

    pub fn add_endpoint(&mut self, name: &str) -> Result<(), String> {
        let (name, kind) = (c(name), c"".as_ptr());
        let made = attempt!(
            self.api,
            helicsFederateRegisterGlobalEndpoint(self.handle, name.as_ptr(), kind)
        );
        made.map(|endpoint| self.endpoints.push(endpoint))
    }

    /// Adds an input, which knows the publication's type and unit, and an endpoint, which gets
    /// every value with its stamp. An input gives only the last, with the time of the grant.
    pub fn add_subscription(&mut self, publication: &str, endpoint: &str) -> Result<(), String> {
        let (text, none) = (c(publication), c"".as_ptr());
        let input = attempt!(
            self.api,
            helicsFederateRegisterSubscription(self.handle, text.as_ptr(), none)
        )?;
        self.inputs.push(input);
        self.add_endpoint(endpoint)?;
        attempt!(
            self.api,
            helicsEndpointSubscribe(self.endpoints[self.endpoints.len() - 1], text.as_ptr())
        )
    }

    /// Adds an endpoint that another thread can send to from itself.
    pub fn add_interrupter(&mut self, name: &str) -> Result<Interrupter, String> {
        self.add_endpoint(name)?;
        let endpoint = Some(self.endpoints[self.endpoints.len() - 1]);
        *self.interrupter.lock().unwrap_or_else(PoisonError::into_inner) = endpoint;
        Ok(Interrupter { api: self.api, endpoint: self.interrupter.clone(), name: c(name) })
    }

    /// The type and the unit of what an input is connected to.
    pub fn source_of(&self, input: usize) -> (String, String) {
        let input = self.inputs[input];
        let kind = read(call!(self.api, helicsInputGetPublicationType(input)));
        (kind, read(call!(self.api, helicsInputGetInjectionUnits(input))))
    }

    pub fn initialise(&self) -> Result<(), String> {
        attempt!(self.api, helicsFederateEnterInitializingMode(self.handle))
    }

    pub fn execute(&self) -> Result<(), String> {
        attempt!(self.api, helicsFederateEnterExecutingMode(self.handle))
    }

    pub fn request(&self, seconds: f64) -> Result<f64, String> {
        attempt!(self.api, helicsFederateRequestTime(self.handle, seconds))
    }

    pub fn publish(&self, publication: usize, value: f64) -> Result<(), String> {
        attempt!(self.api, helicsPublicationPublishDouble(self.publications[publication], value))
    }

    pub fn send(&self, endpoint: usize, message: &RawMessage) -> Result<(), String> {
        let (api, RawMessage { peer, original_source, original_destination, data, seconds, .. }) =
            (self.api, message);
        let length = c_int::try_from(data.len()).map_err(|_| "a message is too long")?;
        let message = attempt!(api, helicsFederateCreateMessage(self.handle))?;
        let send = || {
            attempt!(api, helicsMessageSetDestination(message, c(peer).as_ptr()))?;
            attempt!(api, helicsMessageSetOriginalSource(message, c(original_source).as_ptr()))?;
            let destination = c(original_destination);
            attempt!(api, helicsMessageSetOriginalDestination(message, destination.as_ptr()))?;
            attempt!(api, helicsMessageSetTime(message, *seconds))?;
            attempt!(api, helicsMessageSetData(message, data.as_ptr(), length))?;
            attempt!(api, helicsEndpointSendMessage(self.endpoints[endpoint], message))
        };
        let sent = send();
        call!(api, helicsMessageFree(message));
        sent
    }

    pub fn receive(&self, endpoint: usize) -> Option<RawMessage> {
        let api = self.api;
        let message = call!(api, helicsEndpointGetMessage(self.endpoints[endpoint]));
        if message.0.is_null() {
            return None;
        }
        let start = call!(api, helicsMessageGetBytesPointer(message));
        let data = match usize::try_from(call!(api, helicsMessageGetByteCount(message))) {
            // SAFETY: the message holds so many bytes until it is freed.
            Ok(length @ 1..) => unsafe { std::slice::from_raw_parts(start, length) }.to_vec(),
            _ => Vec::new(),
        };
        let received = RawMessage {
            peer: read(call!(api, helicsMessageGetSource(message))),
            original_source: String::new(),
            original_destination: read(call!(api, helicsMessageGetOriginalDestination(message))),
            seconds: call!(api, helicsMessageGetTime(message)),
            id: call!(api, helicsMessageGetMessageID(message)),
            data,
        };
        call!(api, helicsMessageFree(message));
        Some(received)
    }
}

impl Drop for FederateHandle {
    fn drop(&mut self) {
        self.interrupter.lock().unwrap_or_else(PoisonError::into_inner).take();
        call!(self.api, helicsFederateDestroy(self.handle));
    }
}

/// Cuts a [`FederateHandle`]'s request short with an empty message to itself, for as long as it exists.
pub(super) struct Interrupter {
    api: &'static Api,
    endpoint: Arc<Mutex<Option<Handle>>>,
    name: CString,
}

impl Interrupter {
    pub fn interrupt(&self) {
        if let Some(endpoint) = *self.endpoint.lock().unwrap_or_else(PoisonError::into_inner) {
            let _ = attempt!(
                self.api,
                helicsEndpointSendBytesTo(endpoint, [0].as_ptr(), 0, self.name.as_ptr())
            );
        }
    }
}
