//! Whole runs, through the library and the command.

mod applications;
mod attacks;
mod check;
mod command;
mod compare;
mod demand_response;
mod dispatch;
mod examples;
mod experiments;
mod explain;
mod external;
mod fuzz;
mod grid;
mod interruptions;
mod limits;
mod measured_network;
mod new;
mod ns3;
mod promises;
mod reference;
mod relayed;
mod report;
mod scenario;
mod support;
mod tables;
mod tutorial;
