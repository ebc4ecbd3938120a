#include "Stations.h"

#include "Endpoint.h"

using namespace omnetpp;

namespace gridloom {

Register_PerObjectConfigOption(CFGID_NODE, "gridloom-node", KIND_MODULE, CFG_STRING, nullptr,
                               "The module's name in gridloom's scenario, if not its own.");

namespace {

using ModulesByName = std::map<std::string, std::vector<cModule*>>;

bool isNetworkNode(const cModule& module) {
    return module.getProperties()->getAsBool("networkNode");
}

bool isAtTopLevel(const cModule& module) {
    return module.getParentModule() == getSimulation()->getSystemModule();
}

// `client[3]` is called `client3`. Empty for a module that cannot be a node.
std::string nameInScenario(const cModule& module) {
    cConfiguration* config = getEnvir()->getConfig();
    std::string given = config->getAsString(module.getFullPath().c_str(), CFGID_NODE);
    if (!given.empty() || !(isAtTopLevel(module) || isNetworkNode(module)))
        return given;
    return module.getName() + (module.isVector() ? std::to_string(module.getIndex()) : "");
}

std::vector<cModule*> allModules() {
    std::vector<cModule*> modules;
    for (int id = 0; id <= getSimulation()->getLastComponentId(); id++)
        if (cModule* module = getSimulation()->getModule(id))
            modules.push_back(module);
    return modules;
}

std::string listed(const std::vector<std::string>& names) {
    const size_t most = 8;
    std::string list;
    for (size_t i = 0; i < std::min(names.size(), most); i++)
        list += (i ? ", `" : "`") + names[i] + "`";
    if (names.size() > most)
        list += " and " + std::to_string(names.size() - most) + " more";
    return list;
}

std::string explainMissing(const std::vector<std::string>& missing, const ModulesByName& spare) {
    std::vector<std::string> names;
    for (const auto& entry : spare)
        names.push_back(entry.first);
    return std::string("the NED network ") + getSimulation()->getSystemModule()->getName() +
           " has no module for " + listed(missing) +
           (names.empty() ? "" : "; those that no node uses are " + listed(names)) +
           ". Rename the node, or name its module in the ini file: *.MODULE.gridloom-node = \"" +
           missing[0] + "\"";
}

}  // namespace

Stations::Stations(const std::vector<Node>& wanted) {
    std::vector<cModule*> modules = allModules();
    ModulesByName spare;
    for (cModule* module : modules)
        if (std::string name = nameInScenario(*module); !name.empty())
            spare[name].push_back(module);

    std::vector<std::string> missing;
    for (const Node& node : wanted) {
        auto found = spare.extract(node.name);
        if (!found) {
            missing.push_back(node.name);
            continue;
        }
        const std::vector<cModule*>& named = found.mapped();
        if (named.size() > 1)
            throw Error("the node `" + node.name + "` could be " + named[0]->getFullPath() +
                        " or " + named[1]->getFullPath() +
                        "; tell them apart with `gridloom-node` in the ini file");
        nodeOfModule[named[0]->getId()] = size();
        nodes.push_back({node.name, named[0]->getId()});
    }
    if (!missing.empty())
        throw Error(explainMissing(missing, spare));

    for (const Entry& node : nodes) {
        cModule* module = getSimulation()->getModule(node.module);
        if (auto outer = module->getParentModule(); outer && of(outer).node)
            throw Error("the node `" + node.name + "` lies inside the node `" +
                        name(*of(outer).node) + "`");
    }
    for (cModule* module : modules)
        if (dynamic_cast<Endpoint*>(module))
            adopt(*module);
}

void Stations::adopt(cModule& endpoint) {
    auto node = of(&endpoint).node;
    if (!node)
        return;
    if (nodes[*node].endpoint)
        throw Error("the node `" + name(*node) + "` has a second gridloom application, " +
                    endpoint.getFullPath() + "; one serves all its agents");
    nodes[*node].endpointModule = endpoint.getId();
    nodes[*node].endpoint = dynamic_cast<Endpoint*>(&endpoint);
}

Station Stations::of(const cModule* module) {
    size_t id = module->getId();
    if (id >= stationOfModule.size())
        stationOfModule.resize(id + 1);
    Station& station = stationOfModule[id];
    if (station.id != -1)
        return station;
    // A node of the scenario; else the innermost @networkNode; else the top-level module.
    for (const cModule* outer = module; outer; outer = outer->getParentModule()) {
        if (auto node = nodeOfModule.find(outer->getId()); node != nodeOfModule.end())
            return station = {node->first, node->second};
        if (station.id == -1 &&
            (isNetworkNode(*outer) || isAtTopLevel(*outer) || !outer->getParentModule()))
            station.id = outer->getId();
    }
    return station;
}

cModule& Stations::module(NodeIndex node) const {
    cModule* module = getSimulation()->getModule(nodes.at(node).module);
    if (!module)
        throw Error("the model has deleted the module of the node `" + name(node) + "`");
    return *module;
}

Endpoint* Stations::endpoint(NodeIndex node) const {
    const Entry& entry = nodes.at(node);
    return getSimulation()->getModule(entry.endpointModule) ? entry.endpoint : nullptr;
}

}  // namespace gridloom
