//! A table with a row for each element.

use std::ops::{Index, IndexMut};

use super::{Circuit, ElementId};

/// A value for every element that has terminals.
#[derive(Clone, Default)]
pub struct PerElement<T> {
    classes: [Vec<T>; 11],
}

impl<T> PerElement<T> {
    pub fn from_fn(circuit: &Circuit, mut value: impl FnMut(ElementId) -> T) -> Self {
        let mut classes: [Vec<T>; 11] = Default::default();
        for id in circuit.element_ids() {
            classes[position(id).0].push(value(id));
        }
        classes.iter_mut().for_each(Vec::shrink_to_fit);
        Self { classes }
    }

    pub fn get(&self, id: ElementId) -> Option<&T> {
        let (class, index) = position(id);
        self.classes[class].get(index)
    }
}

#[inline]
fn position(id: ElementId) -> (usize, usize) {
    match id {
        ElementId::Source(i) => (0, i),
        ElementId::CurrentSource(i) => (1, i),
        ElementId::Line(i) => (2, i),
        ElementId::Transformer(i) => (3, i),
        ElementId::Capacitor(i) => (4, i),
        ElementId::Reactor(i) => (5, i),
        ElementId::Fault(i) => (6, i),
        ElementId::Load(i) => (7, i),
        ElementId::Generator(i) => (8, i),
        ElementId::PvSystem(i) => (9, i),
        ElementId::Storage(i) => (10, i),
    }
}

impl<T> Index<ElementId> for PerElement<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: ElementId) -> &T {
        let (class, index) = position(id);
        &self.classes[class][index]
    }
}

impl<T> IndexMut<ElementId> for PerElement<T> {
    #[inline]
    fn index_mut(&mut self, id: ElementId) -> &mut T {
        let (class, index) = position(id);
        &mut self.classes[class][index]
    }
}
