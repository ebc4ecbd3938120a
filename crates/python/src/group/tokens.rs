//! The tokens of a group's timers and watches, which many members have at once.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

/// Equal texts and whole numbers get one number, so that their members are called together.
/// `None` is 0.
#[derive(Default)]
pub struct SharedTokens(Mutex<Numbered>);

#[derive(Default)]
struct Numbered {
    last: u64,
    kept: FxHashMap<u64, Kept>,
    by_value: FxHashMap<Value, u64>,
}

struct Kept {
    object: Py<PyAny>,
    value: Option<Value>,
    /// How many timers and watches have been given it, less the timers that are over.
    uses: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Value {
    Number(i64),
    Text(SmolStr),
}

fn value_of(token: &Bound<'_, PyAny>) -> Option<Value> {
    if token.is_exact_instance_of::<PyInt>() {
        return token.extract().ok().map(Value::Number);
    }
    Some(Value::Text(token.cast_exact::<PyString>().ok()?.to_str().ok()?.into()))
}

impl SharedTokens {
    /// No object is freed under this lock, since that can run any code.
    fn lock(&self) -> MutexGuard<'_, Numbered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keep(&self, token: Option<&Bound<'_, PyAny>>, uses: usize) -> u64 {
        let Some(token) = token.filter(|_| uses > 0) else { return 0 };
        let value = value_of(token);
        let Numbered { last, kept, by_value } = &mut *self.lock();
        *last += 1;
        let number = value.clone().map_or(*last, |value| *by_value.entry(value).or_insert(*last));
        let new = || Kept { object: token.clone().unbind(), value, uses: 0 };
        kept.entry(number).or_insert_with(new).uses += uses;
        number
    }

    /// Gives a token, for which `fired` timers have no more use.
    pub fn take(&self, py: Python<'_>, number: u64, fired: usize) -> Option<Py<PyAny>> {
        let Numbered { kept, by_value, .. } = &mut *self.lock();
        let token = kept.get_mut(&number)?;
        token.uses -= fired;
        if token.uses > 0 {
            return Some(token.object.clone_ref(py));
        }
        let Kept { object, value, .. } = kept.remove(&number)?;
        value.map(|value| by_value.remove(&value));
        Some(object)
    }

    pub fn clear(&self) {
        let all = std::mem::take(&mut *self.lock());
        drop(all);
    }
}
