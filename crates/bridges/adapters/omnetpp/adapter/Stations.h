// Which module of the NED network is which node of the scenario.

#ifndef GRIDLOOM_STATIONS_H
#define GRIDLOOM_STATIONS_H

#include <omnetpp.h>

#include "gridloom_adapter.h"

namespace gridloom {

class Endpoint;

// A host, router or switch of the model, whether or not the scenario names it.
struct Station {
    int id = -1;  // of its module
    std::optional<NodeIndex> node;
};

class Stations {
public:
    // Throws unless each node is exactly one module, with at most one endpoint.
    explicit Stations(const std::vector<Node>& nodes);

    // The station that a module is, or is a part of.
    Station of(const omnetpp::cModule* module);
    Station ofNode(NodeIndex node) const { return {nodes.at(node).module, node}; }

    const std::string& name(NodeIndex node) const { return nodes.at(node).name; }
    omnetpp::cModule& module(NodeIndex node) const;
    // Null if the node has none.
    Endpoint* endpoint(NodeIndex node) const;
    NodeIndex size() const { return NodeIndex(nodes.size()); }

private:
    // A model may delete modules, which their ids then show.
    struct Entry {
        std::string name;
        int module;
        int endpointModule = -1;
        Endpoint* endpoint = nullptr;
    };

    void adopt(omnetpp::cModule& endpoint);

    std::vector<Entry> nodes;
    std::map<int, NodeIndex> nodeOfModule;
    std::vector<Station> stationOfModule;
};

}  // namespace gridloom

#endif
