package gridloom;

// Sends and receives for gridloom's agents on the node that it is in. Each message is one packet of
// the C++ class gridloom::Datagram.
simple PlainApp
{
    parameters:
        int overhead @unit(B) = default(0B);  // added to each message, for headers and framing
        @display("i=block/app");
    gates:
        input in @loose;
        output out @loose;
}

// Stores and forwards along the paths of fewest hops. Each port has a drop-tail queue that serves
// higher traffic classes first.
simple PlainRouter
{
    parameters:
        int queueLength = default(100);  // how many packets can wait at each port
        double convergence @unit(s) = default(1s);  // from a cut or a repair to the new routes
        @display("i=block/routing");
    gates:
        input appIn @loose;
        output appOut @loose;
        inout port[];
}

// A host, router or switch that needs nothing but OMNeT++ itself.
module PlainNode
{
    parameters:
        @networkNode;
        @display("i=abstract/router");
    gates:
        inout port[];
    submodules:
        app: PlainApp;
        router: PlainRouter {
            gates:
                port[sizeof(parent.port)];
        }
    connections allowunconnected:
        app.out --> router.appIn;
        app.in <-- router.appOut;
        for i = 0..sizeof(port)-1 {
            router.port[i] <--> port[i];
        }
}
