/* A module with the interface of OpenWSN's Python 3 board. It broadcasts once a second. It echoes each byte of serial
 * input, and reports each frame that it receives as an error frame with the length and the sender. */
#include <Python.h>

enum {
  SLEEP = 1, SET_COMPARE = 4, READ_COUNTER = 6, GET_EUI64 = 36, SET_CHANNEL = 62, LOAD_FRAME = 65, ENABLE_TX = 66,
  TRANSMIT = 67, RECEIVE = 69, GET_FRAME = 70, WRITE_SERIAL = 78, READ_SERIAL = 79, LAST = 81
};

static PyObject *callbacks[LAST + 1];
static long node_id, timer_count;
static int is_transmitting;

#define CALL(number, ...) PyObject_CallFunction(callbacks[number], __VA_ARGS__)
#define GET_ITEM(list, index) PyLong_AsLong(PySequence_GetItem(list, index))
#define DEFINE_METHOD(name) static PyObject *name(PyObject *module, PyObject *arguments)

DEFINE_METHOD(set_callback) {
  long number = GET_ITEM(arguments, 0);
  if (number > LAST) {
    return PyErr_Format(PyExc_TypeError, "callback %ld does not exist", number);
  }
  callbacks[number] = PySequence_GetItem(arguments, 1);
  Py_RETURN_NONE;
}

DEFINE_METHOD(supply_on) {
  node_id = GET_ITEM(CALL(GET_EUI64, NULL), 7);
  CALL(SET_CHANNEL, "i", 20);
  CALL(RECEIVE, NULL);
  CALL(SET_COMPARE, "l", node_id * 1000);
  while (CALL(SLEEP, NULL)) {
  }
  return NULL;
}

DEFINE_METHOD(sctimer_isr) {
  CALL(SET_COMPARE, "l", PyLong_AsLong(CALL(READ_COUNTER, NULL)) + 32768);
  CALL(LOAD_FRAME, "([iiliiiiliiiiiiiii])", 0x41, 0xd8, timer_count++, 0xcd, 0xab, 0xff, 0xff, node_id, 0, 0, 0, 0, 0,
       0, 2, 0, 0);
  CALL(ENABLE_TX, NULL);
  is_transmitting = 1;
  return CALL(TRANSMIT, NULL);
}

DEFINE_METHOD(radio_isr_startFrame) { Py_RETURN_NONE; }

DEFINE_METHOD(radio_isr_endFrame) {
  if (is_transmitting) {
    is_transmitting = 0;
    return CALL(RECEIVE, NULL);
  }
  PyObject *frame = PySequence_GetItem(CALL(GET_FRAME, NULL), 0);
  return CALL(WRITE_SERIAL, "([iiiiiiiniliii])", 0x7e, 'E', 0, 0, 1, 2, 0, PySequence_Length(frame), 0,
              GET_ITEM(frame, 7), 0, 0, 0x7e);
}

DEFINE_METHOD(uart_isr_rx) { return CALL(WRITE_SERIAL, "([O])", CALL(READ_SERIAL, NULL)); }

#define METHOD(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef methods[] = {
    METHOD(set_callback),       METHOD(supply_on),   METHOD(sctimer_isr), METHOD(radio_isr_startFrame),
    METHOD(radio_isr_endFrame), METHOD(uart_isr_rx), {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "openmote", NULL, -1, methods};

PyMODINIT_FUNC PyInit_openmote(void) { return PyModule_Create(&definition); }
