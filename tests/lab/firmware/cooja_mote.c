/* A mote with the interface of Contiki-NG's Cooja target. It broadcasts at random times, and logs each frame that it
 * receives. The console commands `hang` and `crash` do what they say. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef CLOCK_TYPE
#define CLOCK_TYPE uint64_t
#endif

CLOCK_TYPE simCurrentTime;
uint64_t simRtimerCurrentTicks, simRtimerNextExpirationTime, simEtimerNextExpirationTime, simLastPacketTimestamp;
int simMoteID, simRandomSeed, simRtimerPending, simEtimerPending, simProcessRunValue, simSignalStrength;
int simRadioChannel = 20, simOutSize, simInSize, simLoggedLength, simSerialReceivingLength;
char simMoteIDChanged, simRadioHWOn = 1, simReceiving, simSerialReceivingFlag;
char simOutDataBuffer[125], simInDataBuffer[125], simLoggedData[8192], simSerialReceivingData[2048];

static ucontext_t host_context, mote_context;
static char mote_stack[65536];
static unsigned received_count;

#define LOG(...) (simLoggedLength += snprintf(simLoggedData + simLoggedLength, 128, __VA_ARGS__))

static void execute_command(void) {
  simSerialReceivingData[simSerialReceivingLength] = simSerialReceivingFlag = 0;
  while (strcmp(simSerialReceivingData, "hang") == 0) {
    *(volatile char *)&simReceiving = 0;
  }
  if (strcmp(simSerialReceivingData, "crash") == 0) {
    abort();
  }
  LOG("input %s\n", simSerialReceivingData);
}

static void broadcast_frame(void) {
  static char sequence_number;
  const char header[] = {0x41, 0xd8, sequence_number++, 0xcd, 0xab, 0xff, 0xff};
  memcpy(simOutDataBuffer, header, sizeof header);
  for (simOutSize = sizeof header; simOutSize < 15; simOutSize++) {
    simOutDataBuffer[simOutSize] = simOutSize % 2 ? simMoteID : simMoteID >> 8;
  }
}

static void run_mote(void) {
  srand(simRandomSeed);
  LOG("mote %d\n", simMoteID);
#ifdef USES_SYSTEM_CALL
  getpid();
#endif
  for (;; swapcontext(&mote_context, &host_context)) {
    if (simSerialReceivingFlag) {
      execute_command();
    }
    if (simInSize > 0 && !simReceiving) {
      LOG("frame %u from mote %d after %d us\n", ++received_count, simInDataBuffer[7],
          (int)(simRtimerCurrentTicks - simLastPacketTimestamp));
      simInSize = 0;
    }
    if (simRtimerPending && simRtimerCurrentTicks == simRtimerNextExpirationTime) {
      simRtimerPending = 0;
      broadcast_frame();
    }
    if (simCurrentTime >= simEtimerNextExpirationTime) {
      simEtimerPending = simRtimerPending = 1;
      simEtimerNextExpirationTime = simCurrentTime + 200;
      simRtimerNextExpirationTime = simRtimerCurrentTicks + 1 + rand() % 100000;
    }
  }
}

int cooja_init(void) {
  getcontext(&mote_context);
  mote_context.uc_stack = (stack_t){.ss_sp = mote_stack, .ss_size = sizeof mote_stack};
  makecontext(&mote_context, run_mote, 0);
  return 0;
}

void cooja_tick(void) { swapcontext(&host_context, &mote_context); }
