// The connections that leave or enter a node.

#ifndef GRIDLOOM_WIRES_H
#define GRIDLOOM_WIRES_H

#include <omnetpp.h>

#include <vector>

namespace gridloom {

// One direction of a connection, from one simple module to another.
struct Wire {
    omnetpp::cModule *sender, *receiver;
    std::vector<omnetpp::cChannel*> channels;
};

inline std::vector<Wire> wiresAt(omnetpp::cModule& module) {
    std::vector<Wire> wires;
    for (omnetpp::cModule::GateIterator it(&module); !it.end(); ++it) {
        if (!(*it)->isConnectedOutside())
            continue;
        omnetpp::cGate* start = (*it)->getPathStartGate();
        Wire wire{start->getOwnerModule(), start->getPathEndGate()->getOwnerModule(), {}};
        for (omnetpp::cGate* gate = start; gate; gate = gate->getNextGate())
            if (gate->getChannel())
                wire.channels.push_back(gate->getChannel());
        wires.push_back(std::move(wire));
    }
    return wires;
}

// The INET network interface that a module is a part of, or null.
inline omnetpp::cModule* interfaceAround(omnetpp::cModule* module) {
    while (module && !module->getProperties()->getAsBool("networkInterface"))
        module = module->getParentModule();
    return module;
}

}  // namespace gridloom

#endif
