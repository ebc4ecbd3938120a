//! The table of messages. In a long run another thread formats and writes it.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use gridloom_core::prefetch::prefetch;
use gridloom_core::record::MessageRecord;
use gridloom_core::threads::has_other_cores;
use gridloom_core::{Names, NodeId};
use smol_str::SmolStr;

use super::flows::Flow;
use super::rows;
use crate::table::TableWriter;

/// A shorter run starts no thread.
const ROWS_BEFORE_THREAD: u64 = 200_000;
const BATCH_ROWS: usize = 2048;
/// The run waits when the writer is so many batches behind.
const BATCHES_QUEUED: usize = 4;

pub(super) struct MessageTable {
    /// `None` once the thread has it.
    table: Option<Box<dyn TableWriter>>,
    rows: u64,
    is_file: bool,
    thread: Option<WriterThread>,
}

struct WriterThread {
    batch: Batch,
    /// How many names of nodes the thread has, and whether it has each flow's.
    nodes_sent: usize,
    flows_sent: Vec<bool>,
    batches: SyncSender<Batch>,
    handle: JoinHandle<io::Result<()>>,
}

/// Messages with the indices of their flows, after the names that are new.
#[derive(Default)]
struct Batch {
    nodes: Vec<SmolStr>,
    flows: Vec<(usize, SmolStr)>,
    messages: Vec<(usize, MessageRecord)>,
}

impl MessageTable {
    /// A table in memory can be read during the run, so only a file's rows may lag.
    pub fn new(table: Box<dyn TableWriter>, is_file: bool) -> MessageTable {
        MessageTable { table: Some(table), rows: 0, is_file, thread: None }
    }

    pub fn add(&mut self, names: &Names, flow: &Flow, message: &MessageRecord) -> io::Result<()> {
        self.rows += 1;
        if self.rows == ROWS_BEFORE_THREAD && self.is_file && has_other_cores() {
            self.thread = self.table.take().map(WriterThread::start).transpose()?;
        }
        if let Some(table) = &mut self.table {
            let node = |node: NodeId| names.nodes.name(node.index());
            return table.row(&rows::message(node, &flow.name, message));
        }
        let has_failed = |thread: &mut WriterThread| !thread.add(names, flow, message);
        self.thread.take_if(has_failed).map_or(Ok(()), WriterThread::finish)
    }

    pub fn finish(self) -> io::Result<()> {
        self.table.map_or(Ok(()), |table| table.finish())?;
        self.thread.map_or(Ok(()), WriterThread::finish)
    }
}

impl WriterThread {
    fn start(mut table: Box<dyn TableWriter>) -> io::Result<WriterThread> {
        let (batches, received) = sync_channel(BATCHES_QUEUED);
        let handle = std::thread::Builder::new()
            .spawn(move || write(&mut *table, received).and(table.finish()))?;
        let (batch, flows_sent) = Default::default();
        Ok(WriterThread { batch, nodes_sent: 0, flows_sent, batches, handle })
    }

    /// Tells whether the thread is still writing.
    fn add(&mut self, names: &Names, flow: &Flow, message: &MessageRecord) -> bool {
        let nodes = names.nodes.iter().len();
        self.batch.nodes.extend((self.nodes_sent..nodes).map(|it| names.nodes.name(it).into()));
        self.nodes_sent = nodes;
        self.flows_sent.resize(self.flows_sent.len().max(flow.index + 1), false);
        if !std::mem::replace(&mut self.flows_sent[flow.index], true) {
            self.batch.flows.push((flow.index, flow.name.as_str().into()));
        }
        self.batch.messages.push((flow.index, *message));
        self.batch.messages.len() < BATCH_ROWS || {
            let next = Batch { messages: Vec::with_capacity(BATCH_ROWS), ..Batch::default() };
            self.batches.send(std::mem::replace(&mut self.batch, next)).is_ok()
        }
    }

    fn finish(self) -> io::Result<()> {
        // The thread refuses a batch only after an error, which it gives back.
        _ = self.batches.send(self.batch);
        drop(self.batches);
        self.handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write(table: &mut dyn TableWriter, batches: Receiver<Batch>) -> io::Result<()> {
    let (mut nodes, mut flows) = (Vec::<SmolStr>::new(), Vec::<SmolStr>::new());
    for batch in batches {
        nodes.extend(batch.nodes);
        for (index, name) in batch.flows {
            flows.resize(flows.len().max(index + 1), SmolStr::default());
            flows[index] = name;
        }
        batch.messages.iter().for_each(|(_, it)| prefetch(&nodes[it.envelope.from.index()]));
        for (flow, message) in &batch.messages {
            let node = |node: NodeId| nodes[node.index()].as_str();
            table.row(&rows::message(node, &flows[*flow], message))?;
        }
    }
    Ok(())
}
