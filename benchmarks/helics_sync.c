/* A federate that only asks for time. Usage: helics_sync PORT BROKER_OPTION STEPS */
#include <helics/helics.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    HelicsError error = helicsErrorInitialize();
    char options[200];
    snprintf(options, sizeof options, "-f1 --local_interface=127.0.0.1 --port=%s %s", argv[1], argv[2]);
    HelicsBroker broker = helicsCreateBroker("zmq", "", options, &error);

    snprintf(options, sizeof options, "--broker_address=127.0.0.1 --brokerport=%s", argv[1]);
    HelicsFederateInfo info = helicsCreateFederateInfo();
    helicsFederateInfoSetCoreInitString(info, options, &error);
    HelicsFederate federate = helicsCreateCombinationFederate("bare", info, &error);
    helicsFederateRegisterGlobalEndpoint(federate, "bare/in", "", &error);
    helicsFederateEnterExecutingMode(federate, &error);
    for (int step = 1, steps = atoi(argv[3]); step <= steps; step++)
        helicsFederateRequestTime(federate, step, &error);
    helicsFederateDisconnect(federate, &error);
    helicsBrokerWaitForDisconnect(broker, -1, &error);

    fputs(error.message, stderr);
    return error.error_code != HELICS_OK;
}
